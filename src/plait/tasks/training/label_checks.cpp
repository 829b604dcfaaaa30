#include "plait/tasks/training/label_checks.h"

#include <algorithm>
#include <map>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/training/hold_out.h"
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

std::string words_of(const data::Corpus& corpus, int64_t sequence) {
  if (const data::RawText* raw = corpus.text_of(sequence)) return raw->text;
  const auto& [vocabulary, sequences] = corpus.fields[kWordsField];
  std::string words;
  for (const int32_t id : sequences[sequence]) words.append(words.empty() ? "" : " ").append(vocabulary[id]);
  return words;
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

std::vector<std::string> contradictions_in(const Recipe& recipe, const data::Corpus& corpus) {
  constexpr int64_t kMostNamed = 10;
  const std::vector<int64_t> firsts = first_copies(corpus);
  std::vector<std::string> warnings;
  int64_t count = 0;
  for (const HeadRecipe& head : recipe.heads) {
    const data::Field& field = corpus.fields[head.field];
    data::Vocabulary sets;
    const std::vector<int32_t> set_of = add_labels(sets, field.vocabulary, recipe.fields[head.field].per);
    const auto is_same = [&](int32_t a, int32_t b) {
      return a == data::kNoId || b == data::kNoId || set_of[a] == set_of[b];
    };
    for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
      const int64_t first = firsts[sequence];
      const std::span<const int32_t> labels = field.sequences[sequence];
      const auto [own, other] = std::ranges::mismatch(labels, field.sequences[first], is_same);
      if (own == labels.end() || ++count > kMostNamed) continue;
      warnings.push_back(
          formatted("{}:{}: {} has the label {} here, and {} at {}:{}", corpus.file_of(sequence),
                    corpus.lines[sequence], io::in_quotes(words_of(corpus, sequence)),
                    io::in_quotes(field.vocabulary[*own]), io::in_quotes(field.vocabulary[*other]),
                    corpus.file_of(first), corpus.lines[first]));
    }
  }
  if (count > kMostNamed)
    warnings.push_back(
        formatted("{} more sentences stand under two labels", io::with_commas(count - kMostNamed)));
  return warnings;
}

void require_a_choice(const Recipe& recipe, std::span<const data::Vocabulary> labels,
                      const std::string& corpus) {
  const std::optional<size_t> intents = recipe.first_target(Per::sequence);
  if (intents && recipe.heads.size() == 1 && labels[*intents].size() == 1)
    fail<FileError>("{}: {}", corpus, about_one_intent(labels[*intents][0]));
}

}  // namespace plait
