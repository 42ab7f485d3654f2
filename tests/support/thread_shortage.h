#ifndef LOADSTONE_TESTS_SUPPORT_THREAD_SHORTAGE_H_
#define LOADSTONE_TESTS_SUPPORT_THREAD_SHORTAGE_H_

#include <pthread.h>

#include <cstddef>

namespace loadstone {

// While this lives no thread can start, as at a container's limit on processes.
class ThreadShortage {
 public:
  ThreadShortage() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  ThreadShortage(const ThreadShortage&) = delete;
  ThreadShortage& operator=(const ThreadShortage&) = delete;
  ~ThreadShortage() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_SUPPORT_THREAD_SHORTAGE_H_
