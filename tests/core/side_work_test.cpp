#include "plait/core/side_work.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/kernels/cpu/side_product.h"
#include "plait/ops/matmul.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

void start_the_pool() {
  parallel_for(8, [](int64_t) {});
}

TEST(SideThreads, EachChunkRunsOnceBesideParallelLoops) {
  for (const int threads : {1, 2, 8}) {
    const WithThreads scope(threads);
    for (int64_t count = 0; count < 100; ++count) {
      std::vector<int> visits(count);
      SideWork work(count, [&](int64_t chunk) { ++visits[chunk]; });
      start_the_pool();
      const std::jthread other([&] { work.finish(); });
      work.finish();
      ASSERT_EQ(std::ranges::count(visits, 1), count);
    }
  }
}

TEST(SideThreads, AnIdleWorkerDoesItUnaskedAndFreesWhatItHeld) {
  const WithThreads scope(2);
  start_the_pool();
  auto held = std::make_shared<int>();
  const std::weak_ptr<int> watched = held;
  std::atomic<int> done = 0;
  const SideWork work(3, [&done, kept = std::move(held)](int64_t) { ++done; });
  while (!watched.expired()) std::this_thread::yield();
  EXPECT_EQ(done, 3);
}

TEST(SideThreads, NoChunkRunsAfterItsLoopIsDropped) {
  const WithThreads scope(3);
  start_the_pool();
  for (int round = 0; round < 200; ++round) {
    std::atomic<int> running = 0;
    {
      const SideWork work(1000, [&](int64_t) {
        ++running;
        std::this_thread::yield();
        --running;
      });
      std::this_thread::yield();
    }
    ASSERT_EQ(running, 0);
    ASSERT_FALSE(SideWork::help());
  }
}

TEST(SideThreads, EachFinishThrowsWhatAChunkThrew) {
  SideWork work(5, [](int64_t chunk) {
    if (chunk == 2) fail("chunk {}", chunk);
  });
  for (int time = 0; time < 2; ++time) EXPECT_THAT([&] { work.finish(); }, FailsWith("chunk 2"));
}

TEST(SideThreads, TheChildOfAForkFinishesWhatAWorkerHadBegun) {
  const WithThreads scope(2);
  start_the_pool();
  std::atomic<int> begun = 0;
  std::atomic<int> done = 0;
  SideWork work(4, [&](int64_t) {
    ++begun;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    ++done;
  });
  while (begun == 0) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    work.finish();
    _exit(done);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 4);
}

TEST(SideThreads, AProductHasTheBitsOfAnOrdinaryOneAndCanBeWritten) {
  const WithThreads scope(3);
  start_the_pool();
  for (const Shape& sizes : {Shape{1, 1, 1}, Shape{5, 0, 70}, Shape{17, 33, 64}, Shape{9, 700, 130}}) {
    const Tensor left = sample(1, {sizes[0], sizes[1]}, -1, 1, DType::float32);
    const Tensor right = sample(2, {sizes[1], sizes[2]}, -1, 1, DType::float32);
    const Tensor expected = matmul(left, right);
    EXPECT_TRUE(SameBits(kernels::side_product(left, right), expected));
    const Tensor written = kernels::side_product(left, right);
    *written.mutable_data<float>() = *expected.mutable_data<float>() = 7;
    EXPECT_TRUE(SameBits(written, expected));
  }
}

}  // namespace
}  // namespace plait
