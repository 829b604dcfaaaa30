#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plait/corpus/reader.h"
#include "plait/data/corpus.h"
#include "plait/data/sentence.h"
#include "plait/recipe/recipe.h"
#include "plait/tasks/corpus_source.h"
#include "plait/text/tokenizer.h"

// Reads the fields that a recipe names from a corpus of any format.
namespace plait {

// How raw text becomes sequences of tokens.
struct TextReading {
  text::Splitting splitting;
  bool splits_documents = false;  // a long text without an intent gives a sequence for each sentence
  bool cuts_at_entities = false;  // only to resume a run of format version 3 or earlier
  bool streams_texts = false;     // for a model with patterns, which read the running text
};

// The lists that name the ids of a CTF file, which lie beside it.
std::vector<data::Vocabulary> read_word_lists(const Recipe& recipe, const std::filesystem::path& ctf_file);

// The recipe's fields, each with one id for a token or for a sequence; data::kNoId where the source has no
// label. `known` names the ids of a CTF file.
data::Corpus read_fields(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                         const TextReading& text = {});
// The same with at least one sequence and one labelled field.
data::Corpus read_corpus(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                         const TextReading& text = {});
// The same for files that can be read again. Gives nothing if their opening suggests more than `most_tokens`,
// or as soon as more have been read.
std::optional<data::Corpus> read_corpus_within(int64_t most_tokens, const Recipe& recipe,
                                               const Vocabularies& known, const CorpusSource& source,
                                               const TextReading& text = {});
int64_t size_in_bytes(const CorpusSource& source);
// Its tokens, with the values of its streams counted as a limit on tokens counts them.
int64_t weight_of(const data::Corpus& corpus);
// Splits the raw texts of such a corpus anew.
void split_again(const Recipe& recipe, data::Corpus& corpus, const text::Tokenizer& tokenizer);
// What `read_corpus` requires. `labelled` tells it for each field.
void require_labels(const Recipe& recipe, const std::string& corpus, int64_t sequences,
                    const std::vector<bool>& labelled);
[[noreturn]] void fail_without_labels(const std::string& corpus, const FieldRecipe& field);

}  // namespace plait
