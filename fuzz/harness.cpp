// libFuzzer's way in. It passes over arguments that start with two dashes, so these are ours:
//   --fuzzer=NAME    chooses the fuzzer
//   --seeds=FOLDER   writes its seeds there

#include "harness.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "folder.h"
#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/io/file.h"
#include "plait/io/text.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace plait::fuzz {
namespace {

namespace fs = std::filesystem;

struct Fuzzer {
  std::string_view name;
  void (*try_input)(std::string_view);
  // For packed folders. The others have their seeds in fuzz/seeds, and libFuzzer changes their bytes.
  std::vector<std::string> (*make_seeds)() = nullptr;
  Part first_changed = kConfig;
};

// A checkpoint keeps its recipe, which could rightly ask for hours of work, and is the model fuzzer's matter.
constexpr std::array kFuzzers = {
    Fuzzer{"ctf", try_ctf},
    Fuzzer{"text", try_text},
    Fuzzer{"table", try_table},
    Fuzzer{"json", try_json},
    Fuzzer{"yaml", try_yaml},
    Fuzzer{"gzip", try_gzip},
    Fuzzer{"records", try_records},
    Fuzzer{"raw", try_raw},
    Fuzzer{"pattern", try_pattern},
    Fuzzer{"matrix", try_matrix},
    Fuzzer{"vectors", try_vectors},
    Fuzzer{"subwords", try_subwords},
    Fuzzer{"encoder_config", try_encoder_config},
    Fuzzer{"model", try_model, model_seeds},
    Fuzzer{"checkpoint", try_checkpoint, checkpoint_seeds, kVocabularies},
};

const Fuzzer* chosen = nullptr;

[[noreturn]] void report(const std::string& finding) {
  std::fprintf(stderr, "plait_fuzz: %s\n", finding.c_str());
  std::abort();
}

std::optional<std::string_view> option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return std::nullopt;
}

void write_seeds(const fs::path& folder) {
  fs::create_directories(folder);
  if (chosen->make_seeds == nullptr)
    return fs::copy(source("fuzz/seeds") / chosen->name, folder, fs::copy_options::overwrite_existing);
  for (int number = 0; const std::string& seed : chosen->make_seeds())
    write_file(folder / formatted("seed-{}", number++), seed);
}

class ScratchFolder {
 public:
  ScratchFolder() {
    if (::mkdtemp(path.data()) == nullptr) report("cannot make " + path);
  }
  ~ScratchFolder() { fs::remove_all(path); }

  std::string path = fs::temp_directory_path() / "plait-fuzz-XXXXXX";
};

}  // namespace

bool accepts(FunctionRef<void()> action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (const std::string shown = io::printable(error.what()); shown != error.what())
      report("this message holds raw input: " + shown);
    return false;
  }
}

void require(bool holds, std::source_location where) {
  if (!holds) report(formatted("the check at {}:{} failed", where.file_name(), where.line()));
}

fs::path scratch(std::string_view name) {
  static const ScratchFolder folder;
  return fs::path(folder.path) / name;
}

fs::path source(std::string_view name) { return fs::path(PLAIT_SOURCE_DIR) / name; }

std::string read_file(const fs::path& path) {
  const io::File file = io::File::open(path);
  return file.read_exactly(file.size());
}

fs::path write_file(fs::path path, std::string_view bytes) {
  fs::remove(path);
  io::File::create(path).write(bytes);
  return path;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files{fs::directory_iterator(folder), fs::directory_iterator()};
  std::ranges::sort(files);
  return files;
}

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + separator.size(), text.size()));
  return taken;
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** values) {
  const std::span arguments(*values, *count);
  chosen = std::ranges::find(kFuzzers, option(arguments, "--fuzzer=").value_or(""), &Fuzzer::name);
  if (chosen == kFuzzers.end()) {
    std::fputs("plait_fuzz: expected --fuzzer=NAME, with a name from docs/testing.md\n", stderr);
    std::exit(2);
  }
  // So that an input always takes the same path.
  set_thread_count(1);
  if (const auto folder = option(arguments, "--seeds=")) write_seeds(*folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->try_input({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  if (chosen->make_seeds == nullptr) return LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(data), size, most);
  Folder folder = unpack({data, size});
  mutate(folder, chosen->first_changed, seed);
  const std::string changed = pack(folder);
  return changed.size() <= most ? changed.copy(data, most) : size;
}

}  // namespace plait::fuzz
