#include "plait/tasks/training/hold_out.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <ranges>
#include <string>
#include <unordered_map>
#include <utility>

#include "plait/io/checksum.h"
#include "plait/ops/random.h"
#include "plait/recipe/vocabularies.h"
#include "plait/text/spelling.h"

namespace plait {
namespace {

constexpr int64_t kSmallestCorpus = 50;
constexpr int64_t kMostHeldOut = 1000;
constexpr size_t kMostCandidates = 10 * kMostHeldOut;
constexpr int64_t kMostSpared = 6;  // one sequence in so many
constexpr int64_t kFewestLeftOfALabel = 3;
// Fewer give no useful score, and the new labels of further training miss them badly.
constexpr int64_t kFewestFreshHeldOut = 30;

uint64_t checksum_of(const data::Stream& stream, int64_t sequence) {
  const data::Stream own = stream.select({&sequence, 1});
  return io::crc64_of(
      std::array{io::crc64_of(own.row_offsets), io::crc64_of(own.indices), io::crc64_of(own.values)});
}

// SplitMix64's mixer. A checksum is linear, so a salt alone would keep similar sequences together.
uint64_t mixed(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

std::string text_of(const data::Corpus& corpus, int64_t sequence) {
  const auto& [vocabulary, sequences] = corpus.fields[kWordsField];
  std::string text;
  for (const int32_t id : sequences[sequence]) text.append(vocabulary[id]).push_back('\n');
  for (const data::Stream& stream : corpus.streams) {
    text += std::to_string(checksum_of(stream, sequence)) + '\n';
  }
  return text;
}

std::unordered_map<std::string, int64_t> count_texts(const data::Corpus& corpus) {
  std::unordered_map<std::string, int64_t> counts;
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) ++counts[text_of(corpus, sequence)];
  return counts;
}

// Adds `change` to the count of each label of a sequence, and returns the least of those counts.
int64_t recount(const data::Corpus& corpus, int64_t sequence, int64_t change,
                std::vector<std::vector<int64_t>>& counts) {
  int64_t least = kFewestLeftOfALabel;
  for (size_t field = kWordsField + 1; field < corpus.fields.size(); ++field) {
    for (const int32_t id : corpus.fields[field].sequences[sequence]) {
      if (id != data::kNoId) least = std::min(least, counts[field][id] += change);
    }
  }
  return least;
}

// Takes the labels of some sequences off the counts, unless too few of one would be left.
bool can_spare(const data::Corpus& corpus, std::span<const int64_t> sequences,
               std::vector<std::vector<int64_t>>& counts) {
  int64_t least = kFewestLeftOfALabel;
  for (const int64_t sequence : sequences) least = std::min(least, recount(corpus, sequence, -1, counts));
  if (least >= kFewestLeftOfALabel) return true;
  for (const int64_t sequence : sequences) recount(corpus, sequence, 1, counts);
  return false;
}

int64_t wanted_for_dev(const TrainingRecipe& training, int64_t sequences, int64_t fresh) {
  if (sequences < kSmallestCorpus) return 0;
  const auto share = static_cast<int64_t>(std::ceil(training.hold_out * static_cast<double>(sequences)));
  const int64_t wanted =
      std::min(std::max(share, std::min(training.min_held_out, sequences / kMostSpared)), kMostHeldOut);
  if (fresh == sequences) return wanted;
  const int64_t spared = fresh / kMostSpared;
  return spared < kFewestFreshHeldOut ? 0 : std::min(wanted, spared);
}

// The sequences that are copies of each other, by the first of them.
std::vector<std::vector<int64_t>> groups_of(const data::Corpus& corpus) {
  std::vector<std::vector<int64_t>> groups(corpus.size());
  for (int64_t sequence = 0; const int64_t first : first_copies(corpus)) groups[first].push_back(sequence++);
  return groups;
}

Split with_dev(std::vector<int64_t> dev, int64_t sequences) {
  Split split{.dev = std::move(dev)};
  std::ranges::sort(split.dev);
  std::ranges::set_difference(std::views::iota(int64_t{0}, sequences), split.dev,
                              std::back_inserter(split.train));
  return split;
}

}  // namespace

Split hold_out(const data::Corpus& corpus, const TrainingRecipe& training, const IsFresh& is_fresh,
               const Tensor& key) {
  std::vector<int64_t> order = random::permutation(key, corpus.size()).to_vector<int64_t>();
  if (is_fresh) std::erase_if(order, [&](int64_t sequence) { return !is_fresh(corpus, sequence); });
  const int64_t wanted = wanted_for_dev(training, corpus.size(), std::ssize(order));
  const auto copies = count_texts(corpus);
  std::vector<std::vector<int64_t>> counts;
  for (const data::Field& field : corpus.fields) counts.push_back(field.counts());

  std::vector<int64_t> dev;
  for (const int64_t sequence : order) {
    if (std::ssize(dev) < wanted && copies.at(text_of(corpus, sequence)) == 1 &&
        can_spare(corpus, {&sequence, 1}, counts))
      dev.push_back(sequence);
  }
  if (std::ssize(dev) < std::min(wanted, training.min_held_out)) {
    const std::vector<std::vector<int64_t>> groups = groups_of(corpus);
    const auto has_copies = [&](int64_t sequence) { return copies.at(text_of(corpus, sequence)) > 1; };
    for (const int64_t sequence : order) {
      const std::vector<int64_t>& group = groups[sequence];
      if (std::ssize(dev) < wanted && std::ranges::all_of(group, has_copies) &&
          can_spare(corpus, group, counts))
        dev.insert(dev.end(), group.begin(), group.end());
    }
  }
  return with_dev(std::move(dev), corpus.size());
}

std::vector<Split> make_folds(const data::Corpus& corpus, std::optional<size_t> strata, int64_t folds,
                              int64_t fewest, const IsFresh& is_fresh, const Tensor& key) {
  const std::vector<std::vector<int64_t>> groups = groups_of(corpus);
  std::vector<int64_t> order = random::permutation(key, corpus.size()).to_vector<int64_t>();
  std::erase_if(order, [&](int64_t sequence) {
    return groups[sequence].empty() || (is_fresh && !is_fresh(corpus, sequence));
  });
  if (std::ssize(order) < std::max(folds, fewest)) return {};
  if (strata)
    std::ranges::stable_sort(order, {},
                             [&](int64_t sequence) { return corpus.fields[*strata].sequences[sequence][0]; });
  std::vector<Split> splits;
  for (int64_t fold = 0; fold < folds; ++fold) {
    std::vector<int64_t> dev;
    for (int64_t place = fold; place < std::ssize(order); place += folds)
      dev.insert(dev.end(), groups[order[place]].begin(), groups[order[place]].end());
    splits.push_back(with_dev(std::move(dev), corpus.size()));
  }
  return splits;
}

std::vector<int64_t> first_copies(const data::Corpus& corpus) {
  const auto& [vocabulary, sequences] = corpus.fields[kWordsField];
  std::vector<uint64_t> words;
  for (const std::string& word : vocabulary.names()) words.push_back(io::crc64(text::fold(word)));
  std::unordered_map<uint64_t, int64_t> firsts;
  std::vector<int64_t> copies;
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    uint64_t hash = 0;
    for (const int32_t id : sequences[sequence]) hash = mixed(hash ^ words[id]);
    for (const data::Stream& stream : corpus.streams) hash = mixed(hash ^ checksum_of(stream, sequence));
    copies.push_back(firsts.try_emplace(hash, sequence).first->second);
  }
  return copies;
}

DevCandidates::DevCandidates(const Tensor& key, IsFresh is_fresh)
    : salt_(random::fold_in(key, 0).data<int64_t>()[0]), is_fresh_(std::move(is_fresh)) {}

void DevCandidates::consider(const data::Corpus& chunk, int64_t first) {
  for (int64_t sequence = 0; sequence < chunk.size(); ++sequence) {
    const std::span<const int32_t> words = chunk.fields[kWordsField].sequences[sequence];
    uint64_t hash = mixed(salt_ ^ io::crc64_of(words));
    for (const data::Stream& stream : chunk.streams) hash = mixed(hash ^ checksum_of(stream, sequence));
    if (lowest_.size() == kMostCandidates && hash > lowest_.rbegin()->first) continue;
    if (is_fresh_ && !is_fresh_(chunk, sequence)) continue;
    const auto [entry, is_new] = lowest_.try_emplace(hash, Candidate{first + sequence});
    entry->second.has_copies = !is_new;
    if (is_new) entry->second.sequence.append_ids(chunk, sequence);
    if (lowest_.size() > kMostCandidates) lowest_.erase(std::prev(lowest_.end()));
  }
}

void DevCandidates::keep_fields(const std::vector<bool>& kept) {
  for (auto& [hash, candidate] : lowest_) {
    std::vector<data::Field> all = std::exchange(candidate.sequence.fields, {});
    for (size_t field = 0; field < all.size(); ++field) {
      if (kept[field]) candidate.sequence.fields.push_back(std::move(all[field]));
    }
  }
}

DevCandidates::Choice DevCandidates::choose(const TrainingRecipe& training, int64_t sequences,
                                            std::span<const data::Census> census) const {
  std::vector<std::vector<int64_t>> counts;
  for (const data::Census& field : census) counts.push_back(field.counts);
  const int64_t wanted = wanted_for_dev(training, sequences, is_fresh_ ? std::ssize(lowest_) : sequences);
  std::map<int64_t, const data::Corpus*> held;
  for (const auto& [hash, candidate] : lowest_) {
    if (std::ssize(held) == wanted) break;
    if (!candidate.has_copies && can_spare(candidate.sequence, std::array<int64_t, 1>{0}, counts))
      held[candidate.number] = &candidate.sequence;
  }
  Choice choice;
  for (const auto& [number, sequence] : held) {
    choice.numbers.push_back(number);
    choice.sequences.append_ids(*sequence, 0);
  }
  return choice;
}

std::vector<int64_t> lines_also_in(const data::Corpus& dev, const data::Corpus& train) {
  const auto texts = count_texts(train);
  std::vector<int64_t> lines;
  for (int64_t sequence = 0; sequence < dev.size(); ++sequence) {
    if (texts.contains(text_of(dev, sequence))) lines.push_back(dev.lines[sequence]);
  }
  return lines;
}

}  // namespace plait
