#include "client/cli/commands/commands.h"

namespace loadstone::cli {

absl::Span<const CommandEntry> AllCommands() {
  static constexpr CommandEntry kCommands[] = {
      {"ls", "List a model's tensors",
       R"(model.pt --top-level-key state_dict --rename '^module\.=')",
       MakeLsCommand},
      {"get", "Print tensors' first values, or write one to a file",
       "model.pt fc.weight --cast f32 -o weight.npy", MakeGetCommand},
      {"tree", "Show a model's tensors as nested modules", "model.pt --depth 2",
       MakeTreeCommand},
      {"config", "Show a checkpoint's values other than tensors",
       "checkpoint.pt --top-level-key hyper_parameters", MakeConfigCommand},
      {"check", "Check that a model fits another, or a list of targets",
       "model.pt --view to_burn.json --against record.bpk", MakeCheckCommand},
      {"stats", "Show each tensor's range, mean, NaN count and digest",
       "model.pt --check-finite", MakeStatsCommand},
      {"diff", "Compare two models' tensors, and find where values went",
       "timm.pth transformers.safetensors --write-view view.json",
       MakeDiffCommand},
      {"files", "List a model's files as a folder, or print one",
       "gpt2 config.json --cast bf16", MakeFilesCommand},
      {"export", "Write a model as safetensors, Burnpack, ONNX or a folder",
       "model.pt --precision half -o model.safetensors", MakeExportCommand},
      {"graph", "Show the normalised graph of an ONNX model",
       "resnet18.onnx --dim batch=1 --dot", MakeGraphCommand},
      {"codegen", "Generate a Rust crate for Burn from an ONNX model",
       "resnet18.onnx --dim batch=1 -o resnet18", MakeCodegenCommand},
      {"upload", "Store a file or a folder on the server", "./gpt2",
       MakeUploadCommand},
      {"models", "List the models that the server has", "llama/",
       MakeModelsCommand},
      {"delete", "Delete an upload or a bundle", "sha256:9f86d081...",
       MakeDeleteCommand},
      {"publish", "Give a model and a view a name that every client can load",
       "acme/best runs/7/last.ckpt --top-level-key state_dict --cast bf16",
       MakePublishCommand},
      {"published", "List the published names, or show one", "acme/best",
       MakePublishedCommand},
      {"unpublish", "Remove a published name", "acme/best",
       MakeUnpublishCommand},
      {"prefetch", "Warm the server's cache with a remote model",
       "hf://openai-community/gpt2", MakePrefetchCommand},
      {"cache", "List the remote models in the server's disk cache",
       "s3://models/", MakeCacheCommand},
      {"evict", "Drop a model from the disk cache",
       "hf://openai-community/gpt2", MakeEvictCommand},
      {"pin", "Fetch a remote model, and keep it in the disk cache",
       "hf://openai-community/gpt2", MakePinCommand},
      {"unpin", "Let a pinned model be evicted again",
       "hf://openai-community/gpt2", MakeUnpinCommand},
  };
  return kCommands;
}

}  // namespace loadstone::cli
