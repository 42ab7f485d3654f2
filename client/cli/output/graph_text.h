#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_GRAPH_TEXT_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_GRAPH_TEXT_H_

// A graph for people to read.

#include <ostream>
#include <string>

#include "loadstone/v1/graph.pb.h"

namespace loadstone::cli {

// "F32 [batch, 3, ?]" or "sequence of F32 [2]". Symbols are as the file has
// them.
std::string ValueTypeText(const v1::ValueType& type);
std::string ConstantTypeText(const v1::GraphConstant& constant);

// Inputs, outputs, operator counts, parameters and what the passes changed.
void PrintGraphSummary(const v1::Graph& graph);

// For Graphviz. Constants are listed in the nodes that read them, and each
// edge has the type of its value.
void WriteDot(const v1::Graph& graph, std::ostream& out);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_GRAPH_TEXT_H_
