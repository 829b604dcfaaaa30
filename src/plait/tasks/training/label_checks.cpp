#include "plait/tasks/training/label_checks.h"

#include <algorithm>
#include <map>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/spelling.h"
#include "plait/train/spans.h"

namespace plait {
namespace {

std::string about_one_intent(const std::string& intent) {
  return formatted(
      "there is only one intent, {}, and one intent teaches nothing: any text would get it. Add sentences of "
      "another",
      io::in_quotes(intent));
}

void add_twins(const std::string& target, const data::Vocabulary& labels, std::vector<std::string>& doubts) {
  std::map<std::string, std::vector<std::string>> spellings;
  for (const std::string& label : labels.names()) {
    std::string key = text::skeleton(label);
    std::erase_if(key, [](char each) { return each == '_' || each == '-' || each == ' '; });
    if (!key.empty()) spellings[key].push_back(label);
  }
  for (const auto& [key, twins] : spellings) {
    if (twins.size() == 1) continue;
    doubts.push_back(formatted("{}: {} differ only in case or spacing, and count as {} labels", target,
                               io::listed(twins), twins.size()));
  }
}

}  // namespace

std::vector<std::string> doubts_about_labels(const Recipe& recipe, std::span<const data::Census> census) {
  std::vector<std::string> doubts;
  for (const HeadRecipe& head : recipe.heads) {
    const FieldRecipe& field = recipe.fields[head.field];
    const data::Vocabulary used = census[head.field].used().vocabulary;
    add_twins(field.name, field.per == Per::token ? TagScheme(used).labels() : used, doubts);
    if (field.per == Per::sequence && used.size() == 1) doubts.push_back(about_one_intent(used[0]));
  }
  return doubts;
}

void require_a_choice(const Recipe& recipe, std::span<const data::Vocabulary> labels,
                      const std::string& corpus) {
  const std::optional<size_t> intents = recipe.first_target(Per::sequence);
  if (intents && recipe.heads.size() == 1 && labels[*intents].size() == 1)
    fail<FileError>("{}: {}", corpus, about_one_intent(labels[*intents][0]));
}

}  // namespace plait
