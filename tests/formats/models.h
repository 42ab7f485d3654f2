#ifndef LOADSTONE_TESTS_FORMATS_MODELS_H_
#define LOADSTONE_TESTS_FORMATS_MODELS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/formats/reader.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// Tensors by name, each as "DTYPE [shape] digest" or "unsupported".
using Summary = std::map<std::string, std::string>;

// Reads every byte of every tensor.
absl::StatusOr<Summary> Summarize(const Checkpoint& checkpoint);

struct Fixture {
  std::string format;
  Summary tensors;
};

// tests/fixtures/expected.json, by path under tests/fixtures/models.
const std::map<std::string, Fixture>& Fixtures();
std::string FixtureBytes(const std::string& path);

// A folder in memory, from each path to its bytes.
FolderPtr FolderOf(const std::map<std::string, std::string>& files);
FolderPtr FixtureFolder();

// With a spill area.
ReadOptions TestOptions(std::string top_level_key = "");

absl::StatusOr<Checkpoint> ReadPath(const Folder& folder,
                                    const std::string& path,
                                    const ReadOptions& options = TestOptions(),
                                    const Context& context = {});
absl::StatusOr<Checkpoint> ReadBytes(std::string bytes,
                                     const Context& context = {});

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_FORMATS_MODELS_H_
