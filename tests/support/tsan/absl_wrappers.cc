// Shows TSan the synchronisation inside Debian's Abseil, which is not built for
// it. Without this, all data behind an absl::Mutex would look like a race.
//
// The linker's --wrap sends our calls of each function here. A wrapper calls
// the real function, and tells TSan of just the ordering that the function
// guarantees, so nothing is suppressed. A function that is missing here causes
// false reports, never missed ones: add it, by the name that `nm` shows.

#include <sanitizer/tsan_interface.h>

#include <cstdint>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

namespace loadstone::tsan {

using absl::Condition;
using absl::CondVar;
using absl::Duration;
using absl::Mutex;
using absl::Notification;

// Declares Real##name, and begins the definition of its wrapper.
#define WRAP(symbol, result, name, parameters)           \
  result Real##name parameters asm("__real_" symbol);    \
  result Wrapped##name parameters asm("__wrap_" symbol); \
  result Wrapped##name parameters

WRAP("_ZN4absl7debian35Mutex4LockEv", void, Lock, (Mutex * mutex)) {
  RealLock(mutex);
  __tsan_acquire(mutex);
}

WRAP("_ZN4absl7debian35Mutex7TryLockEv", bool, TryLock, (Mutex * mutex)) {
  const bool locked = RealTryLock(mutex);
  if (locked) __tsan_acquire(mutex);
  return locked;
}

WRAP("_ZN4absl7debian35Mutex6UnlockEv", void, Unlock, (Mutex * mutex)) {
  __tsan_release(mutex);
  RealUnlock(mutex);
}

// Spans a wait that unlocks the mutex and locks it again.
class Unlocked {
 public:
  explicit Unlocked(Mutex* mutex) : mutex_(mutex) { __tsan_release(mutex_); }
  ~Unlocked() { __tsan_acquire(mutex_); }

 private:
  Mutex* const mutex_;
};

// Abseil evaluates a waiter's condition on whichever thread is unlocking the
// mutex. That thread still holds it, but has already told TSan otherwise.
struct LockedCondition {
  // Not instrumented, because it must read `self` to find the mutex.
  __attribute__((no_sanitize("thread"))) static bool Evaluate(void* self) {
    const auto& locked = *static_cast<LockedCondition*>(self);
    __tsan_acquire(locked.mutex);
    const bool holds = locked.inner->Eval();
    __tsan_release(locked.mutex);
    return holds;
  }

  Mutex* mutex;
  const Condition* inner;
  Condition outer{Evaluate, this};
};

WRAP("_ZN4absl7debian35Mutex5AwaitERKNS0_9ConditionE", void, Await,
     (Mutex * mutex, const Condition& condition)) {
  LockedCondition locked{mutex, &condition};
  const Unlocked unlocked(mutex);
  RealAwait(mutex, locked.outer);
}

WRAP("_ZN4absl7debian35Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE",
     bool, AwaitWithTimeout,
     (Mutex * mutex, const Condition& condition, Duration timeout)) {
  LockedCondition locked{mutex, &condition};
  const Unlocked unlocked(mutex);
  return RealAwaitWithTimeout(mutex, locked.outer, timeout);
}

WRAP("_ZN4absl7debian35Mutex17AwaitWithDeadlineERKNS0_9ConditionENS0_4TimeE",
     bool, AwaitWithDeadline,
     (Mutex * mutex, const Condition& condition, absl::Time deadline)) {
  LockedCondition locked{mutex, &condition};
  const Unlocked unlocked(mutex);
  return RealAwaitWithDeadline(mutex, locked.outer, deadline);
}

WRAP("_ZN4absl7debian35Mutex8LockWhenERKNS0_9ConditionE", void, LockWhen,
     (Mutex * mutex, const Condition& condition)) {
  WrappedLock(mutex);
  WrappedAwait(mutex, condition);
}

WRAP("_ZN4absl7debian37CondVar4WaitEPNS0_5MutexE", void, Wait,
     (CondVar * variable, Mutex* mutex)) {
  const Unlocked unlocked(mutex);
  RealWait(variable, mutex);
}

WRAP("_ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE",
     bool, WaitWithTimeout,
     (CondVar * variable, Mutex* mutex, Duration timeout)) {
  const Unlocked unlocked(mutex);
  return RealWaitWithTimeout(variable, mutex, timeout);
}

WRAP("_ZN4absl7debian312Notification6NotifyEv", void, Notify,
     (Notification * notification)) {
  __tsan_release(notification);
  // HasBeenNotified() is inline, and acquires the flag that follows the mutex.
  __tsan_release(reinterpret_cast<char*>(notification) + sizeof(Mutex));
  RealNotify(notification);
}

WRAP("_ZNK4absl7debian312Notification19WaitForNotificationEv", void,
     WaitForNotification, (Notification * notification)) {
  RealWaitForNotification(notification);
  __tsan_acquire(notification);
}

// clang-format off
WRAP("_ZNK4absl7debian312Notification30WaitForNotificationWithTimeoutENS0_8DurationE",
     bool, WaitForNotificationWithTimeout,
     (Notification * notification, Duration timeout)) {
  // clang-format on
  const bool notified =
      RealWaitForNotificationWithTimeout(notification, timeout);
  if (notified) __tsan_acquire(notification);
  return notified;
}

// Copies of an error share a reference count, and the last one frees the
// message. The lock, which TSan does not see, keeps the annotations in the
// order of the decrements.
WRAP("_ZN4absl7debian36Status15UnrefNonInlinedEm", void, UnrefStatus,
     (uintptr_t tagged)) {
  static Mutex order(absl::kConstInit);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the low bit is a tag.
  void* const shared = reinterpret_cast<void*>(tagged - 1);
  RealLock(&order);
  __tsan_acquire(shared);
  __tsan_release(shared);
  RealUnrefStatus(tagged);
  RealUnlock(&order);
}

#undef WRAP

}  // namespace loadstone::tsan
