#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace plait::serve {

// A thread that leaves signals to the program's own threads.
template <class Body>
std::jthread in_background(Body body) {
  const struct Masked {
    Masked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Masked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before;
  } inherited_by_the_thread;
  return std::jthread(std::move(body));
}

}  // namespace plait::serve
