#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_DOWNLOAD_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_DOWNLOAD_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "core/remote/blocks/block_exchange.h"
#include "core/remote/blocks/fetch_pool.h"
#include "core/remote/blocks/remote_files.h"

namespace loadstone {

// What all downloads share.
struct Network {
  explicit Network(size_t connections) : pool(connections) {}

  FetchPool pool;
  std::atomic<uint64_t> fetched_bytes = 0;
};

// The failure of a download once the pool is stopping.
absl::Status ShuttingDown();

// Fetches a run of blocks into `exchange`, carrying on where a broken
// connection left off. Every block is delivered or failed before this returns.
void DownloadBlocks(const RemoteObject& object, BlockRun run,
                    BlockExchange& exchange, Network& network);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_DOWNLOAD_H_
