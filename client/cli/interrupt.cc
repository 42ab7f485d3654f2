#include "client/cli/interrupt.h"

#include <atomic>
#include <csignal>
#include <thread>

namespace loadstone::cli {
namespace {

std::atomic<int> caught_signal = 0;
sigset_t interrupts;

}  // namespace

std::stop_token CatchInterrupts() {
  sigemptyset(&interrupts);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, SIGHUP stays ignored.
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&interrupts, number);
  }
  pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
  // A file past the size limit then fails as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::stop_source stop;
  std::thread([stop] {
    int number = 0;
    sigwait(&interrupts, &number);
    caught_signal = number;
    stop.request_stop();
    // The command may be stuck, as in writing to a full pipe.
    const timespec grace{.tv_sec = 5};
    sigtimedwait(&interrupts, nullptr, &grace);
    DieIfInterrupted();
  }).detach();
  return stop.get_token();
}

void DieIfInterrupted() {
  if (caught_signal == 0) return;
  pthread_sigmask(SIG_UNBLOCK, &interrupts, nullptr);
  std::raise(caught_signal);
}

}  // namespace loadstone::cli
