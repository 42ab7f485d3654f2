#ifndef LOADSTONE_CORE_REMOTE_S3_AWS_PROFILE_H_
#define LOADSTONE_CORE_REMOTE_S3_AWS_PROFILE_H_

#include <map>
#include <string>

namespace loadstone {

// One profile of AWS's shared `config` and `credentials` files.
class AwsProfile {
 public:
  // Reads both files. If neither has the profile, it has no settings.
  explicit AwsProfile(std::string name);

  // The profile that AWS_PROFILE or AWS_DEFAULT_PROFILE names, or empty.
  static std::string ChosenName();

  const std::string& name() const { return name_; }
  bool empty() const { return settings_.empty(); }
  // Empty if unset. A nested setting is written as "s3.addressing_style".
  std::string Get(const std::string& setting) const;

 private:
  void ReadFile(const std::string& path, bool is_config);

  std::string name_;
  std::map<std::string, std::string> settings_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_AWS_PROFILE_H_
