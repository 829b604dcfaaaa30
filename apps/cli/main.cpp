#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <functional>
#include <new>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "arguments.h"
#include "plait/core/error.h"
#include "plait/core/job.h"
#include "plait/core/memory.h"
#include "plait/core/threads.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/tasks/import.h"
#include "plait/tasks/report.h"

namespace plait::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
constexpr int64_t kPredictionsPerChunk = 64;

// Ending by the signal tells a shell to stop its script too.
[[noreturn]] void end_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(kFailure);
}

void prepare_process() {
  // A limit on file sizes then fails a write as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // A file must not get the number of a closed standard stream, and so the progress lines.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) end_by(SIGPIPE);
  throw FileError("cannot write to standard output: " + std::generic_category().message(errno));
}

void print_once(std::string_view text) {
  if (distributed::rank() == 0) print(text);
}

template <class Result>
std::string render(const Result& result, const Arguments& arguments) {
  return arguments.json ? io::to_json(to_value(result)) + '\n' : to_text(result);
}

std::atomic<int> caught_signal = 0;

// The signal asks the run to save and stop.
void stop_on(int signal, int flags) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_handler = [](int caught) {
    int none = 0;
    caught_signal.compare_exchange_strong(none, caught);
  };
  action.sa_flags = flags | SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

template <class Options, class Train>
auto until_signal(const Train& train, Options options, Device device) {
  options.device = device;
  // A second Ctrl-C ends the process at once. A terminal or a pipe that has gone may well signal twice.
  for (const int signal : {SIGINT, SIGTERM}) stop_on(signal, SA_RESETHAND);
  for (const int signal : {SIGHUP, SIGPIPE}) stop_on(signal, 0);
  options.interrupted = [] { return caught_signal != 0; };
  const auto progress = progress_for(stderr);
  options.progress = progress.get();
  return train(options);
}

CrossValidation cross_validate_with_progress(TrainOptions options, Device device) {
  options.device = device;
  const auto progress = progress_for(stderr);
  options.progress = progress.get();
  return cross_validate(options);
}

void tell(std::string_view problem) { std::fprintf(stderr, "plait: %s\n", io::printable(problem).c_str()); }

// A line that cannot be read stops nothing, but the status tells of it.
int predict(const Arguments& arguments) {
  if (arguments.file.native().find(' ') != std::string::npos && !std::filesystem::exists(arguments.file)) {
    throw FileError("there is no file " + io::in_quotes(arguments.file.string()) +
                    "; to tag a text, pipe it in: echo TEXT | plait predict MODEL");
  }
  const Tagger tagger = load(arguments.model, arguments.device);
  const corpus::ReadOptions& reading = arguments.reading;
  corpus::TextReader input(
      arguments.file == "-" ? io::File::standard_input() : io::File::open(arguments.file),
      reading.format.empty() ? corpus::text_format_of(arguments.file) : reading.format,
      reading.fields.empty() ? "" : reading.fields.at("text"));
  int status = 0;
  const auto emit = [&](std::span<const Reply> replies) {
    std::vector<std::string> chunks(divide_up(std::ssize(replies), kPredictionsPerChunk));
    parallel_ranges(std::ssize(replies), kPredictionsPerChunk, [&](int64_t first, int64_t last) {
      for (const Reply& reply : replies.subspan(first, last - first)) {
        chunks[first / kPredictionsPerChunk] +=
            arguments.columns ? to_columns(reply.prediction) : render(reply, arguments);
      }
    });
    for (const std::string& chunk : chunks) print(chunk);
    for (const Reply& reply : replies) {
      if (!reply.error) continue;
      tell(input.name() + ':' + std::to_string(reply.line) + ": " + *reply.error);
      status = kFailure;
    }
  };
  tagger.predict(input, emit, arguments.predict);
  return status;
}

void serve(const Arguments& arguments) {
  ServeOptions options = arguments.serve;
  options.device = arguments.device;
  options.log = tell;
  if (const char* token = std::getenv("PLAIT_TOKEN")) options.token = token;
  if (!arguments.token_file.empty()) options.token = read_token(arguments.token_file);
  // The usual 1,024 open files would leave little beside the connections.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  for (const int signal : {SIGINT, SIGTERM}) stop_on(signal, SA_RESETHAND);
  std::signal(SIGPIPE, SIG_IGN);  // the log's reader may go

  const Server server(options);
  const std::vector<std::string> models = server.models();
  if (arguments.json) {
    print(io::to_json(io::Value::Table{{"url", server.url()}, {"models", io::Value::list_of(models)}}) +
          '\n');
  } else {
    print("Serving " + io::listed(models) + " at " + server.url() + " (Ctrl-C stops it)\n");
  }
  while (caught_signal == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

int run(const Arguments& arguments) {
  set_thread_count(arguments.threads);
  const auto model = [&] { return load(arguments.model, arguments.device); };
  switch (arguments.command) {
    case Command::print_message:
      print(arguments.message);
      break;
    case Command::train:
      print_once(render(until_signal(train, arguments.train, arguments.device), arguments));
      break;
    case Command::crossval:
      print_once(render(cross_validate_with_progress(arguments.train, arguments.device), arguments));
      break;
    case Command::distill:
      print(render(until_signal(std::bind_front(distill, model()), arguments.distill, arguments.device),
                   arguments));
      break;
    case Command::eval:
      print(render(model().evaluate({arguments.file, arguments.reading}, arguments.evaluate), arguments));
      break;
    case Command::predict:
      return predict(arguments);
    case Command::serve:
      serve(arguments);
      break;
    case Command::inspect:
      print(render(inspect({arguments.file, arguments.reading}), arguments));
      break;
    case Command::import_model:
      io::require_can_save(arguments.out, io::Overwrite{arguments.overwrite});
      import_tagger(arguments.checkpoint).save(arguments.out, io::Overwrite{arguments.overwrite});
      print(render(written(arguments.out), arguments));
      break;
    case Command::quantize:
      model().quantize(arguments.quantize_to).save(arguments.out, io::Overwrite{arguments.overwrite});
      print(render(written(arguments.out), arguments));
      break;
    case Command::export_onnx:
      model().export_onnx(arguments.out, io::Overwrite{arguments.overwrite});
      print(render(written(arguments.out), arguments));
      break;
  }
  return 0;
}

int complain(std::string_view problem, int status) {
  std::string rank;
  if (distributed::has_joined() && distributed::rank() > 0) {
    // If all ranks have this problem, rank 0 tells it and ends the job meanwhile.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    rank = "rank " + std::to_string(distributed::rank()) + ": ";
  }
  tell(rank.append(problem).append(status == kWrongUsage ? " (see --help)" : ""));
  return status;
}

}  // namespace
}  // namespace plait::cli

int main(int count, char** values) {
  using namespace plait::cli;
  prepare_process();
  try {
    return run(parse_arguments(count, values));
  } catch (const UsageError& error) {
    return complain(error.what(), kWrongUsage);
  } catch (const plait::Interrupted& error) {
    complain(error.what(), kFailure);
    end_by(caught_signal);
  } catch (const plait::OutOfMemory& error) {
    return complain(error.what(), kFailure);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailure);
  }
}
