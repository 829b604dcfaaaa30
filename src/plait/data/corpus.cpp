#include "plait/data/corpus.h"

#include <algorithm>
#include <utility>

namespace plait::data {

void Sequences::append_sequence(std::span<const int32_t> sequence) {
  ids.insert(ids.end(), sequence.begin(), sequence.end());
  close_sequence();
}

Sequences Sequences::select(std::span<const int64_t> chosen) const {
  Sequences selected;
  int64_t tokens = 0;
  for (const int64_t sequence : chosen) tokens += length(sequence);
  selected.ids.reserve(tokens);
  selected.offsets.reserve(chosen.size() + 1);
  for (const int64_t sequence : chosen) selected.append_sequence((*this)[sequence]);
  return selected;
}

Ragged Sequences::gather() const {
  Tensor values = Tensor::empty({{tokens()}, DType::int64});
  std::ranges::copy(ids, values.mutable_data<int64_t>());
  return {std::move(values), Layout::from_offsets(asarray(offsets))};
}

Ragged Sequences::gather(std::span<const int64_t> chosen) const {
  std::vector<int64_t> lengths(chosen.size());
  std::ranges::transform(chosen, lengths.begin(), [&](int64_t sequence) { return length(sequence); });
  Layout layout(lengths);
  Tensor values = Tensor::empty({{layout.rows()}, DType::int64});
  auto* next = values.mutable_data<int64_t>();
  for (const int64_t sequence : chosen) next = std::ranges::copy((*this)[sequence], next).out;
  return {std::move(values), std::move(layout)};
}

bool Field::is_labelled() const {
  return std::ranges::any_of(sequences.ids, [](int32_t id) { return id != kNoId; });
}

std::vector<int64_t> Field::counts() const {
  std::vector<int64_t> counts(vocabulary.size());
  for (const int32_t id : sequences.ids) {
    if (id != kNoId) ++counts[id];
  }
  return counts;
}

void Field::translate(FunctionRef<int32_t(std::string_view)> id_of) {
  std::vector<int32_t> new_ids;
  for (const std::string& name : vocabulary.names()) new_ids.push_back(id_of(name));
  for (int32_t& id : sequences.ids) id = id == kNoId ? kNoId : new_ids[id];
  vocabulary = {};
}

std::vector<bool> Corpus::labelled_fields() const {
  std::vector<bool> labelled;
  for (const Field& field : fields) labelled.push_back(field.is_labelled());
  return labelled;
}

void Corpus::set_text(std::shared_ptr<const RawText> text) {
  texts.resize(lines.size());
  texts.back() = std::move(text);
}

void Corpus::set_file(const std::string& file) {
  if (file == name) return;
  const auto previous = files.empty() ? nullptr : files.back();
  files.resize(lines.size());
  files.back() = previous && *previous == file ? previous : std::make_shared<const std::string>(file);
}

void Corpus::append(Corpus other) {
  for (size_t index = 0; index < fields.size(); ++index)
    other.fields[index].translate([&](std::string_view each) { return fields[index].vocabulary.add(each); });
  for (int64_t sequence = 0; sequence < other.size(); ++sequence) append_ids(other, sequence);
}

void Corpus::append_ids(const Corpus& other, int64_t sequence) {
  fields.resize(other.fields.size());
  for (size_t i = 0; i < fields.size(); ++i)
    fields[i].sequences.append_sequence(other.fields[i].sequences[sequence]);
  for (size_t i = 0; i < other.streams.size(); ++i) {
    if (i == streams.size()) streams.push_back(other.streams[i].select({}));
    streams[i].append(other.streams[i], sequence);
  }
  lines.push_back(other.lines[sequence]);
  set_file(other.file_of(sequence));
  if (other.text_of(sequence) != nullptr) set_text(other.texts[sequence]);
}

Corpus Corpus::select(std::span<const int64_t> chosen) const {
  Corpus selected{.name = name};
  for (const int64_t sequence : chosen) {
    selected.lines.push_back(lines[sequence]);
    selected.set_file(file_of(sequence));
    if (text_of(sequence) != nullptr) selected.set_text(texts[sequence]);
  }
  for (const Stream& stream : streams) selected.streams.push_back(stream.select(chosen));
  for (const Field& field : fields) {
    auto& [vocabulary, sequences] = selected.fields.emplace_back();
    std::vector<int32_t> new_ids(field.vocabulary.size(), kNoId);
    for (const int64_t sequence : chosen) {
      for (const int32_t id : field.sequences[sequence]) {
        if (id != kNoId && new_ids[id] == kNoId) new_ids[id] = vocabulary.add(field.vocabulary[id]);
        sequences.ids.push_back(id == kNoId ? kNoId : new_ids[id]);
      }
      sequences.close_sequence();
    }
  }
  return selected;
}

}  // namespace plait::data
