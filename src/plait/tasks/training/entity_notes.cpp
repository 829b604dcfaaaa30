#include "plait/tasks/training/entity_notes.h"

#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"
#include "plait/tasks/model/span_classifier.h"

namespace plait {
namespace {

constexpr size_t kMostExamples = 40'000;

}  // namespace

void EntityNotes::observe(const data::Corpus& corpus) {
  glossary_.append(corpus.glossary);
  for (const auto& text : corpus.texts) {
    if (text) observe(*text);
  }
  if (roles_.size() + groups_.size() == 0) return;
  for (int64_t sequence = 0; sequence < std::ssize(corpus.texts); ++sequence) {
    if (!corpus.texts[sequence] || corpus.texts[sequence]->mentions.empty()) continue;
    const int32_t intent = intents_ ? corpus.fields[*intents_].sequences[sequence][0] : data::kNoId;
    offer({corpus.texts[sequence], intent != data::kNoId ? corpus.fields[*intents_].vocabulary[intent] : ""});
  }
}

void EntityNotes::observe(const data::RawText& text) {
  std::vector<size_t> bytes;
  for (const auto& [start, end, label, value, role, group] : text.mentions) {
    if (!role.empty()) roles_.add(role);
    if (!group.empty()) groups_.add(group);
    if (value.empty()) continue;
    if (bytes.empty()) bytes = io::code_point_starts(text.text);
    const auto own = std::string_view(text.text).substr(bytes[start], bytes[end] - bytes[start]);
    ++values_[{label, io::composed(corpus::stripped(own)), value}];
  }
  if (std::ssize(values_) > io::kMaxGlossaryEntries)
    fail("the entities have more than the limit of {}",
         io::counted(io::kMaxGlossaryEntries, "canonical value"));
  if (std::max(roles_.size(), groups_.size()) > SpanClassifier::kMostNames) {
    fail("the entities have more than the limit of {}",
         io::counted(SpanClassifier::kMostNames, roles_.size() > groups_.size() ? "role" : "group"));
  }
}

void EntityNotes::offer(RoleExample example) {
  if (offered_++ % stride_ != 0) return;
  examples_.push_back(std::move(example));
  if (examples_.size() < kMostExamples) return;
  for (size_t place = 1; place < kMostExamples / 2; ++place)
    examples_[place] = std::move(examples_[2 * place]);
  examples_.resize(kMostExamples / 2);
  stride_ *= 2;
}

void EntityNotes::report_roles(Notes& notes) const {
  if (roles_.size() > 0) notes.note("roles: " + io::listed(roles_.names()));
  if (groups_.size() > 0) notes.note("groups: " + io::listed(groups_.names()));
}

}  // namespace plait
