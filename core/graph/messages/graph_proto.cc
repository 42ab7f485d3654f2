#include "core/graph/messages/graph_proto.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/ir/names.h"
#include "core/graph/ir/walk.h"
#include "core/graph/ir/weights.h"
#include "core/graph/messages/item_protos.h"
#include "google/protobuf/arena.h"

namespace loadstone::graph {
namespace {

constexpr uint64_t kTargetBytes = kMiB;
constexpr uint64_t kMaxBytes = 3 * kMiB;
// An item's tag and length.
constexpr uint64_t kItemOverhead = 6;
constexpr size_t kMaxProducerBytes = 1024;

google::protobuf::ArenaOptions ArenaWithLargeBlocks() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = options.max_block_size = 64 * kKiB;
  return options;
}

class GraphEmitter {
 public:
  GraphEmitter(const NormalizedModel& normalized, const Context& context,
               absl::FunctionRef<absl::Status(v1::GetGraphResponse&)> emit)
      : normalized_(normalized),
        model_(normalized.model),
        context_(context),
        emit_(emit),
        graphs_(GraphsWithin(model_)),
        constants_(ListConstants(model_)) {
    for (const NamedConstant& named : constants_) {
      references_.constant_names[named.constant] = named.name;
    }
    for (uint32_t i = 0; i < graphs_.size(); ++i) {
      references_.subgraph_ids[graphs_[i]] = i;
    }
  }

  absl::Status Run() {
    StartMessage();
    RETURN_IF_ERROR(AddHeader());
    RETURN_IF_ERROR(AddInterface());
    for (const NamedConstant& named : constants_) {
      v1::GraphConstant& constant = *graph().add_constants();
      RETURN_IF_ERROR(ConstantToProto(named, context_, constant));
      RETURN_IF_ERROR(Added(constant));
    }
    for (uint32_t i = 0; i < graphs_.size(); ++i) {
      RETURN_IF_ERROR(AddGraph(i));
    }
    RETURN_IF_ERROR(AddReports());
    return Flush();
  }

 private:
  v1::Graph& graph() { return *pending_->mutable_graph(); }

  void StartMessage() {
    arena_.Reset();
    pending_ =
        google::protobuf::Arena::CreateMessage<v1::GetGraphResponse>(&arena_);
    pending_bytes_ = 0;
  }

  absl::Status Added(const google::protobuf::MessageLite& item) {
    pending_bytes_ += item.ByteSizeLong() + kItemOverhead;
    return pending_bytes_ < kTargetBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    RETURN_IF_ERROR(context_.Check());
    RETURN_IF_ERROR(pending_->ByteSizeLong() <= kMaxBytes
                        ? emit_(*pending_)
                        : EmitFragments(pending_->SerializeAsString()));
    StartMessage();
    return absl::OkStatus();
  }

  absl::Status EmitFragments(const std::string& bytes) {
    for (size_t offset = 0; offset < bytes.size(); offset += kTargetBytes) {
      v1::GetGraphResponse piece;
      piece.mutable_fragment()->set_data(bytes.substr(offset, kTargetBytes));
      piece.mutable_fragment()->set_last(offset + kTargetBytes >= bytes.size());
      RETURN_IF_ERROR(emit_(piece));
    }
    return absl::OkStatus();
  }

  absl::Status AddHeader() {
    graph().set_name(AsUtf8(model_.main().name));
    graph().set_producer_name(
        Abbreviate(AsUtf8(model_.producer_name), kMaxProducerBytes));
    graph().set_producer_version(
        Abbreviate(AsUtf8(model_.producer_version), kMaxProducerBytes));
    for (const auto& [domain, version] : model_.opsets) {
      v1::Graph::Opset& opset = *graph().add_source_opsets();
      opset.set_domain(AsUtf8(domain));
      opset.set_version(version);
      RETURN_IF_ERROR(Added(opset));
    }
    return absl::OkStatus();
  }

  absl::Status AddValue(ValueId id, v1::GraphValue* proto) {
    ValueToProto(model_.values[id], *proto);
    return Added(*proto);
  }

  absl::Status AddInterface() {
    for (const ValueId id : model_.main().inputs) {
      RETURN_IF_ERROR(AddValue(id, graph().add_inputs()));
    }
    for (const ValueId id : normalized_.unused_inputs) {
      RETURN_IF_ERROR(AddValue(id, graph().add_unused_inputs()));
    }
    for (size_t i = 0; i < model_.output_names.size(); ++i) {
      const Value& value = model_.values[model_.main().outputs[i]];
      v1::Graph::Output& output = *graph().add_outputs();
      output.set_original_name(AsUtf8(model_.output_names[i]));
      output.set_value(value.name);
      TypeToProto(value.shown_type(), *output.mutable_type());
      RETURN_IF_ERROR(Added(output));
    }
    return absl::OkStatus();
  }

  absl::Status AddGraph(uint32_t index) {
    const Graph& source = model_.graph(graphs_[index]);
    if (index != 0) {
      v1::Subgraph& subgraph = *graph().add_subgraphs();
      subgraph.set_id(index);
      subgraph.set_name(AsUtf8(source.name));
      for (const ValueId id : source.inputs) {
        ValueToProto(model_.values[id], *subgraph.add_inputs());
      }
      for (const ValueId id : source.outputs) {
        subgraph.add_outputs(model_.values[id].name);
      }
      for (const ValueId id : source.captures) {
        subgraph.add_captures(model_.values[id].name);
      }
      RETURN_IF_ERROR(Added(subgraph));
    }
    for (const Node& node : source.nodes) {
      v1::GraphNode& proto = *graph().add_nodes();
      NodeToProto(model_, node, references_, proto);
      proto.set_subgraph(index);
      if (proto.unknown()) ++unknown_[{proto.domain(), proto.op_type()}];
      RETURN_IF_ERROR(Added(proto));
    }
    return absl::OkStatus();
  }

  absl::Status AddReports() {
    for (const auto& [key, count] : unknown_) {
      v1::Graph::UnknownOperator& unknown = *graph().add_unknown_operators();
      unknown.set_domain(key.first);
      unknown.set_op_type(key.second);
      unknown.set_count(count);
      RETURN_IF_ERROR(Added(unknown));
    }
    for (const PassReport& report : normalized_.passes) {
      v1::GraphPass& pass = *graph().add_passes();
      pass.set_name(report.name);
      pass.set_disabled(!report.enabled);
      pass.set_change_count(report.changes.count());
      for (const std::string& change : report.changes.kept()) {
        pass.add_changes(change);
      }
      RETURN_IF_ERROR(Added(pass));
    }
    for (const std::string& warning : normalized_.warnings) {
      graph().add_warnings(warning);
    }
    return absl::OkStatus();
  }

  const NormalizedModel& normalized_;
  const Model& model_;
  const Context& context_;
  const absl::FunctionRef<absl::Status(v1::GetGraphResponse&)> emit_;
  const std::vector<GraphId> graphs_;
  const std::vector<NamedConstant> constants_;
  References references_;
  std::map<std::pair<std::string, std::string>, uint64_t> unknown_;
  // Parsing a large graph fragments the heap. Without an arena, the parts of a
  // message would lie far apart, and time would grow faster than the graph.
  google::protobuf::Arena arena_{ArenaWithLargeBlocks()};
  v1::GetGraphResponse* pending_ = nullptr;
  uint64_t pending_bytes_ = 0;
};

}  // namespace

absl::Status EmitGraph(
    const NormalizedModel& normalized, const Context& context,
    absl::FunctionRef<absl::Status(v1::GetGraphResponse&)> emit) {
  return GraphEmitter(normalized, context, emit).Run();
}

}  // namespace loadstone::graph
