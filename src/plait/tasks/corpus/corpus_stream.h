#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/data/census.h"
#include "plait/io/bookmark.h"
#include "plait/tasks/corpus/source.h"

namespace plait {

// A corpus that stays in its files. One pass at the start checks it, counts its names and notes where its
// chunks begin. From then on, a window is some chunks from all over the corpus, parsed anew.
class CorpusStream {
 public:
  // Sees each chunk of the first pass, with the vocabularies so far, and may change its labels before they
  // are counted. `first` is the number of its first sequence in the corpus.
  using Visit = FunctionRef<void(data::Corpus& chunk, int64_t first)>;

  // `known` names the ids of CTF files. With `most_words` the census keeps from that many words to twice as
  // many, among which are all common ones. The ids that a visit sees then hold for its chunk alone.
  CorpusStream(Recipe recipe, const Vocabularies& known, const CorpusSource& source, TextReading text,
               int64_t window_tokens, Visit visit, std::optional<int64_t> most_words = {});

  // Whether the source can be read again from any place. A pipe or a gzipped file cannot.
  static bool can_stream(const CorpusSource& source);

  const std::string& name() const { return name_; }
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  int64_t sequences() const { return sequences_ - std::ssize(left_out_); }
  int64_t tokens() const { return tokens_; }
  // Its tokens, with the values of its streams counted as a window counts them.
  int64_t weight() const { return weight_; }
  // Of each field that is kept.
  const std::vector<data::Census>& census() const { return census_; }
  // Changes with any word or label.
  uint64_t checksum() const;

  void drop_unlabelled_fields();
  // Keeps some sequences out of the windows and the census. `numbers` are theirs, and `sequences` is what was
  // visited of them, in the fields that are kept. Returns them with vocabularies of their own.
  data::Corpus take_out(std::span<const int64_t> numbers, data::Corpus sequences);

  int64_t window_tokens() const { return window_tokens_; }
  // Of a pass.
  int64_t windows() const;
  // `number` counts through all passes, each of which shuffles the chunks anew. The labels are as the files
  // have them. Any thread may call this. Throws if a file has changed.
  data::Corpus window(const Tensor& key, int64_t number) const;

 private:
  struct Chunk {
    size_t shard = 0;
    io::Bookmark start;
    int64_t first_sequence = 0;
    uint64_t checksum = 0;
  };

  int64_t chunk_tokens() const;
  void survey(size_t shard, Visit visit);
  data::Corpus read_again(const Chunk& chunk, data::Vocabulary& words) const;

  Recipe recipe_;
  std::vector<int64_t> ctf_widths_;
  std::vector<CorpusSource> shards_;
  TextReading text_;
  bool holds_ids_;
  std::string name_;
  int64_t window_tokens_;
  std::optional<int64_t> most_words_;
  std::vector<Chunk> chunks_;
  std::vector<size_t> kept_fields_;  // among the recipe's
  std::vector<data::Census> census_;
  std::vector<std::string> notes_, warnings_;
  std::vector<int64_t> left_out_;  // rising
  int64_t sequences_ = 0;
  int64_t tokens_ = 0;
  int64_t weight_ = 0;
};

}  // namespace plait
