#include "plait/corpus/formats/rasa_project.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "plait/core/format.h"
#include "plait/corpus/parts/head.h"
#include "plait/io/line_reader.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

namespace fs = std::filesystem;

enum class Content : uint8_t { other, nlu, markdown };

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_foreign(const fs::path& folder) {
  std::error_code error;
  return is_one_of(folder.filename().string(), {"node_modules", "site-packages", "venv", "__pycache__"}) ||
         fs::exists(folder / "pyvenv.cfg", error) || fs::exists(folder / "conda-meta", error);
}

// `rasa data split` and `rasa test` write copies of the training data.
bool is_for_tests(const fs::path& path) {
  const std::string name = io::ascii_lower(path.filename().string());
  const std::string_view stem = std::string_view(name).substr(0, name.find('.'));
  return stem.starts_with("test_") || stem.starts_with("test-") ||
         is_one_of(stem,
                   {"test", "tests", "nlu_test", "nlu-test", "e2e_tests", "train_test_split", "results"});
}

// Without parsing it, since a project also holds templates and other tools' settings.
Content content_of(const fs::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension == ".json") {
    io::Input input(io::File::open(path));
    return Head(path, input.peek(Head::kBytes), false).json.has(0, "rasa_nlu_data") ? Content::nlu
                                                                                    : Content::other;
  }
  if (!is_one_of(extension, {".yml", ".yaml", ".md"})) return Content::other;
  io::LineReader lines(path);
  std::string problem;
  for (std::string_view line; lines.next(line, problem);) {
    if (lines.line_number() == 1 && (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) &&
        extension != ".md")
      lines.reject(problem);
    if (extension == ".md" && line.starts_with("## intent:")) return Content::markdown;
    if (extension != ".md" &&
        (line.starts_with("nlu:") || line.starts_with("\"nlu\":") || line.starts_with("nlu :")))
      return Content::nlu;
  }
  return Content::other;
}

class Search {
 public:
  explicit Search(fs::path root) : root_(std::move(root)) {}

  RasaProject run() {
    visit(root_, false);
    const auto tell = [](std::vector<std::string>& remarks, const std::vector<std::string>& names,
                         std::string_view text) {
      if (!names.empty()) remarks.push_back(formatted("{} {}", text, io::listed(names)));
    };
    tell(project_.account.notes, taken_, "took the examples from");
    tell(project_.account.notes, tests_, "left out the test data in");
    tell(project_.account.warnings, markdown_,
         "Rasa's Markdown is not read; `rasa data convert nlu -f yaml` of Rasa 2 converts");
    return std::move(project_);
  }

 private:
  void visit(const fs::path& folder, bool in_tests) {
    std::error_code error;
    // Links may lead in a circle.
    if (!visited_.insert(fs::canonical(folder, error)).second) return;
    std::vector<fs::path> paths;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
      paths.push_back(entry->path());
    if (error) fail<FileError>("cannot read {}: {}", folder.string(), error.message());
    std::ranges::sort(paths);
    for (const fs::path& path : paths) {
      const std::string name = path.filename().string();
      if (name.starts_with('.') || name.starts_with("endpoints.")) continue;
      if (fs::is_directory(path, error)) {
        if (!is_foreign(path)) visit(path, in_tests || is_for_tests(path));
      } else if (fs::is_regular_file(path, error)) {
        add(path, in_tests || is_for_tests(path));
      }
    }
  }

  void add(const fs::path& path, bool is_test) {
    const Content content = content_of(path);
    if (content == Content::other) return;
    (is_test                        ? tests_
     : content == Content::markdown ? markdown_
                                    : taken_)
        .push_back(path.lexically_relative(root_).string());
    if (!is_test && content == Content::nlu) project_.files.push_back(path);
  }

  fs::path root_;
  std::set<fs::path> visited_;
  std::vector<std::string> taken_, tests_, markdown_;
  RasaProject project_;
};

}  // namespace

RasaProject find_rasa_files(const fs::path& folder) { return Search(folder).run(); }

}  // namespace plait::corpus
