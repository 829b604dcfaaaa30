// Runs the hub's client in a child process. No shell is involved, so a name is only ever an argument.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "plait/core/format.h"
#include "plait/pretrained/files.h"
#include "plait/pretrained/hub.h"

namespace plait::pretrained {
namespace {

// It prints a mark and then the folder or the reason, on a descriptor of its own, which nothing else writes
// to. The current folder leaves the module path first, so that no file there is run.
constexpr int kAnswerDescriptor = 3;
constexpr const char* kScript = R"python(
import sys
sys.path[:] = filter(None, sys.path)
import os, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
try:
    import huggingface_hub as hub
    hub.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        hub.utils.disable_progress_bars()
    answer = "+" + hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:])
except Exception as error:
    missing = isinstance(error, ModuleNotFoundError) and error.name == "huggingface_hub"
    answer = "?" if missing else "-" + (str(error) or type(error).__name__)
with open(3, "wb") as pipe:
    pipe.write(os.fsencode(answer))
)python";

// In a virtual environment the command stands beside its Python, which need not be on the PATH.
std::string python() {
  std::error_code error;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("python3");
  return !error && is_file(beside) ? beside.string() : "python3";
}

// Returns 0 or the error's number. The child's output goes to standard error, clear of a command's results.
int spawn(std::vector<std::string> arguments, int answer, pid_t& child) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, answer, kAnswerDescriptor);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = ::posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
    if (count > 0) text.append(buffer.data(), count);
  }
}

}  // namespace

Download download_in_child_process(const std::string& name, const std::vector<std::string>& patterns) {
  using enum Download::Outcome;
  std::vector<std::string> arguments = {python(), "-c", kScript, name};
  arguments.insert(arguments.end(), patterns.begin(), patterns.end());
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {failed, std::generic_category().message(errno)};
  pid_t child = 0;
  const int error = spawn(arguments, ends[1], child);
  ::close(ends[1]);
  const std::string answer = read_to_end(ends[0]);
  ::close(ends[0]);
  if (error == ENOENT) return {no_client, ""};
  if (error != 0)
    return {failed, formatted("cannot run {}: {}", arguments[0], std::generic_category().message(error))};

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status)) return {failed, formatted("the client was ended by signal {}", WTERMSIG(status))};
  if (answer.empty())
    return {failed, formatted("{} ended with status {}", arguments[0], WEXITSTATUS(status))};
  return {answer[0] == '+' ? done : answer[0] == '?' ? no_client : failed, answer.substr(1)};
}

}  // namespace plait::pretrained
