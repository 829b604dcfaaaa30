#include "plait/core/threads.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "plait/core/cores.h"
#include "plait/core/memory.h"
#include "plait/ops/matmul.h"
#include "support/errors.h"
#include "support/pool.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

bool runs_each_chunk_once(int64_t count) {
  std::vector<int> visits(count);
  parallel_for(count, [&](int64_t chunk) { ++visits[chunk]; });
  return std::ranges::count(visits, 1) == count;
}

TEST(Threads, EachChunkRunsOnce) {
  for (const int threads : {1, 2, 3, 8}) {
    const WithThreads scope(threads);
    for (int64_t count = 0; count < 300; ++count) ASSERT_TRUE(runs_each_chunk_once(count)) << count;
  }
}

TEST(Threads, WorkersTakePart) {
  const WithThreads scope(2);
  // Each chunk waits for the other, so one thread alone would never finish.
  std::atomic<int> arrived = 0;
  std::array<std::thread::id, 2> ids;
  parallel_for(2, [&](int64_t chunk) {
    ids[chunk] = std::this_thread::get_id();
    ++arrived;
    while (arrived < 2) std::this_thread::yield();
  });
  EXPECT_NE(ids[0], ids[1]);
}

TEST(Threads, NestedAndConcurrentLoopsFinish) {
  const WithThreads scope(3);
  std::atomic<int> right = 0;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back(
        [&] { parallel_for(50, [&](int64_t) { right += runs_each_chunk_once(20) ? 1 : 0; }); });
  }
  callers.clear();
  EXPECT_EQ(right, 200);
}

TEST(Threads, AnExceptionReachesTheCallerAndThePoolGoesOn) {
  const WithThreads scope(2);
  const auto failing = [](int64_t chunk) {
    if (chunk == 90) throw Error("chunk 90");
  };
  EXPECT_THAT([&] { parallel_for(100, failing); }, FailsWith("chunk 90"));
  EXPECT_TRUE(runs_each_chunk_once(100));
  EXPECT_THAT([] { set_thread_count(-1); }, FailsWith("-1"));
}

TEST(Threads, AForkedChildComputesTheSameProduct) {
  const WithThreads scope(2);
  const Tensor a = sample(1, {200, 150}, -1, 1, DType::float32);
  const Tensor b = sample(2, {150, 300}, -1, 1, DType::float32);
  const Tensor expected = matmul(a, b);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(SameBits(matmul(a, b), expected) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Threads, TheQuotaOfAnAncestorGroupCapsTheCores) {
  namespace fs = std::filesystem;
  const fs::path root = fs::path(::testing::TempDir()) / ("plait-cores-" + std::to_string(getpid()));
  const auto write = [&](const fs::path& file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  const int unlimited = usable_cores(root);
  write("proc/self/cgroup", "0::/pod/task\n");
  write("sys/fs/cgroup/pod/task/cpu.max", "max 100000\n");
  EXPECT_EQ(usable_cores(root), unlimited);
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_cores(root), 1);
  write("proc/self/cgroup", "3:cpu,cpuacct:/old\n");
  write("sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(usable_cores(root), 1);
  fs::remove_all(root);
}

TEST(Memory, BlocksAreAlignedAndReused) {
  if (!pool_is_on()) GTEST_SKIP() << "PLAIT_NO_POOL is set";
  Block block = allocate(100000);
  const void* first = block.get();
  block.reset();
  const MemoryUse before = memory_use();
  const Block again = allocate(99000);
  EXPECT_EQ(again.get(), first);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 64, 0U);
  EXPECT_EQ(memory_use().system_allocations, before.system_allocations);
  EXPECT_GE(memory_use().live_bytes, before.live_bytes + 99000);
  EXPECT_THROW(allocate(int64_t{1} << 61), std::bad_alloc);
}

TEST(Memory, IdleBlocksCanBeHandedBackWhileOthersStayInUse) {
  const Buffer<int> kept(100000);
  kept[99999] = 7;
  allocate(400000);
  release_pooled_memory();
  EXPECT_EQ(memory_use().pooled_bytes, 0);
  EXPECT_EQ(kept[99999], 7);
}

TEST(Memory, BatchesOfEverySizeKeepOneBlock) {
  if (!pool_is_on()) GTEST_SKIP() << "PLAIT_NO_POOL is set";
  constexpr int64_t kLeast = 2 << 20;
  const int64_t before = memory_use().pooled_bytes;
  for (int64_t bytes = kLeast; bytes <= 4 * kLeast; bytes += kLeast / 8) allocate(bytes);
  const MemoryUse grown = memory_use();
  EXPECT_LE(grown.pooled_bytes, before + 4 * kLeast);
  for (int64_t bytes = 4 * kLeast; bytes >= kLeast; bytes -= kLeast / 8) allocate(bytes);
  EXPECT_EQ(memory_use().system_allocations, grown.system_allocations);
}

}  // namespace
}  // namespace plait
