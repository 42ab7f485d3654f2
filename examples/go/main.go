// Lists a model's tensors, and prints one of them as float32 values.
//
//	go generate && go run . 127.0.0.1:50051 tiny.safetensors fc.0.bias
package main

//go:generate bash generate.sh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "loadstone.example/api/loadstone/v1"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: ADDRESS MODEL TENSOR")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address, model, tensor string) error {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()
	client := pb.NewModelServiceClient(connection)

	// The server converts every tensor to float32, whatever type it is stored in.
	cast := &pb.Cast{Dtype: pb.DataType_DATA_TYPE_F32, AnyKind: true}
	view := &pb.View{Steps: []*pb.Step{{Kind: &pb.Step_Cast{Cast: cast}}}}
	manifest, err := getManifest(ctx, client, &pb.GetManifestRequest{Model: model, View: view})
	if err != nil {
		return err
	}
	for _, info := range manifest.Tensors {
		fmt.Println(info.Name, info.Shape)
	}

	// With the fingerprint, the read fails if the model has changed since the manifest.
	values, err := readFloats(ctx, client, &pb.ReadTensorsRequest{
		Model:       manifest.ResolvedModel,
		View:        view,
		Fingerprint: manifest.Fingerprint,
		Tensors:     []*pb.ReadTensorsRequest_Range{{Name: tensor}},
	})
	if err != nil {
		return err
	}
	fmt.Println(values)
	return nil
}

// getManifest returns the first page, with the tensors of all the pages.
func getManifest(ctx context.Context, client pb.ModelServiceClient, request *pb.GetManifestRequest) (*pb.GetManifestResponse, error) {
	manifest, err := client.GetManifest(ctx, request)
	if err != nil {
		return nil, err
	}
	request.Model = manifest.ResolvedModel
	for request.PageToken = manifest.NextPageToken; request.PageToken != ""; {
		page, err := client.GetManifest(ctx, request)
		if err != nil {
			return nil, err
		}
		manifest.Tensors = append(manifest.Tensors, page.Tensors...)
		request.PageToken = page.NextPageToken
	}
	return manifest, nil
}

// readFloats reads one tensor. Its chunks come in order, and are whole only if the stream ends well.
func readFloats(ctx context.Context, client pb.ModelServiceClient, request *pb.ReadTensorsRequest) ([]float32, error) {
	stream, err := client.ReadTensors(ctx, request)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		for _, chunk := range response.Chunks {
			data.Write(chunk.Data)
		}
	}
	values := make([]float32, data.Len()/4)
	return values, binary.Read(&data, binary.LittleEndian, values)
}
