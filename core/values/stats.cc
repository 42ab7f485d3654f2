#include "core/values/stats.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <future>
#include <string>
#include <utility>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/tensor/kernels/reductions.h"

namespace loadstone::values {
namespace {

constexpr uint32_t kMaxHistogramBins = 1024;

// A SHA-256 that hashes each batch on another thread while the next is read.
// Hashing takes as long as all the other work together.
class BackgroundDigest {
 public:
  void Update(absl::string_view bytes) {
    filling_.append(bytes.data(), bytes.size());
    if (filling_.size() < kMiB) return;
    Wait();
    filling_.swap(hashing_);
    filling_.clear();
    // If no thread can be had, std::async() leaves the work to Wait().
    running_ = std::async([this] { digest_.Update(hashing_); });
  }

  // Returns the digest in hex, and starts a new one.
  std::string Finish() {
    Wait();
    digest_.Update(filling_);
    filling_.clear();
    return std::exchange(digest_, Sha256()).Hex();
  }

 private:
  void Wait() {
    if (running_.valid()) running_.get();
  }

  Sha256 digest_;
  std::string filling_;
  std::string hashing_;
  // Last, because destroying it waits for the thread.
  std::future<void> running_;
};

// Chan's rule for the moments of two sets together. Unlike a sum of squares, it
// stays accurate when the mean is far larger than the deviation.
void MergeMoments(const kernels::Moments& more, kernels::Moments& all) {
  all.nan_count += more.nan_count;
  all.zero_count += more.zero_count;
  if (more.finite_count == 0) return;
  const auto earlier = static_cast<double>(all.finite_count);
  all.finite_count += more.finite_count;
  const double share = static_cast<double>(more.finite_count) /
                       static_cast<double>(all.finite_count);
  const double shift = more.mean - all.mean;
  all.mean += shift * share;
  all.squared_deviations +=
      more.squared_deviations + earlier * share * shift * shift;
  all.min = std::min(all.min, more.min);
  all.max = std::max(all.max, more.max);
}

absl::StatusOr<v1::TensorStats> Summarize(const NamedTensor& named,
                                          ChunkReader& reader,
                                          BackgroundDigest& digest) {
  const LazyTensor& tensor = *named.tensor;
  kernels::Moments moments;
  uint64_t value_count = 0;
  for (reader.Start(tensor, named.name); !reader.done();) {
    RETURN_IF_ERROR(reader.Next());
    digest.Update(reader.bytes());
    ASSIGN_OR_RETURN(const auto values, reader.Doubles());
    MergeMoments(kernels::MomentsOf(values.data(), values.size()), moments);
    value_count += values.size();
  }

  v1::TensorStats stats;
  stats.set_name(named.name);
  stats.set_dtype(tensor.dtype());
  stats.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  stats.set_sha256(digest.Finish());
  stats.set_nan_count(moments.nan_count);
  stats.set_infinity_count(value_count - moments.finite_count -
                           moments.nan_count);
  stats.set_zero_count(moments.zero_count);
  if (moments.finite_count == 0) return stats;
  stats.set_min(moments.min);
  stats.set_max(moments.max);
  stats.set_mean(moments.mean);
  stats.set_standard_deviation(std::sqrt(
      moments.squared_deviations / static_cast<double>(moments.finite_count)));
  return stats;
}

absl::Status AddHistogram(const NamedTensor& named, uint32_t bins,
                          ChunkReader& reader, v1::TensorStats& stats) {
  stats.mutable_histogram()->Resize(static_cast<int>(bins), 0);
  for (reader.Start(*named.tensor, named.name); !reader.done();) {
    RETURN_IF_ERROR(reader.Next());
    ASSIGN_OR_RETURN(const auto values, reader.Doubles());
    kernels::CountInBins(values.data(), values.size(), stats.min(), stats.max(),
                         stats.mutable_histogram()->mutable_data(), bins);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ComputeStats(
    const ResolvedView& view, uint32_t histogram_bins, Scan& scan,
    absl::FunctionRef<absl::Status(v1::TensorStats)> take) {
  if (histogram_bins > kMaxHistogramBins) {
    return Error(reason::kInvalidRequest, "`histogram_bins` is ",
                 histogram_bins, "; ask for at most ", kMaxHistogramBins);
  }
  RETURN_IF_ERROR(view.CheckFits());
  RETURN_IF_ERROR(view.CheckAllSupported());
  // Chunks, the digest's batches, and messages.
  RETURN_IF_ERROR(scan.Reserve(8 * kMiB));
  scan.Expect(view.total_bytes() * (histogram_bins > 0 ? 2 : 1));
  BackgroundDigest digest;
  for (const NamedTensor& named : view.tensors()) {
    RETURN_IF_ERROR(scan.context().Check());
    ASSIGN_OR_RETURN(v1::TensorStats stats,
                     Summarize(named, scan.first(), digest));
    if (histogram_bins > 0) {
      RETURN_IF_ERROR(AddHistogram(named, histogram_bins, scan.first(), stats));
    }
    RETURN_IF_ERROR(take(std::move(stats)));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::values
