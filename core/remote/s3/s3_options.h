#ifndef LOADSTONE_CORE_REMOTE_S3_S3_OPTIONS_H_
#define LOADSTONE_CORE_REMOTE_S3_S3_OPTIONS_H_

namespace loadstone {

// What the operator must ask for. The rest of S3's settings come from the
// environment, as in AWS's own tools.
struct S3Options {
  // --s3-virtual-hosts: put the bucket in the host's name, not in the path.
  bool virtual_hosts = false;
  // --aws-node-role: with no other credentials, ask the instance metadata
  // service for the node's role.
  bool node_role = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_S3_OPTIONS_H_
