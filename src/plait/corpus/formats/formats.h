#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "plait/corpus/parts/basic_reader.h"
#include "plait/corpus/parts/head.h"

// Each format has two functions: whether the start of a file is its own, and the one that reads it. The table
// in reader.cpp sets the order in which they are asked.
namespace plait::corpus {

using Claims = bool(const Head& head, const ReadOptions& options);
using Opens = std::unique_ptr<Reader>(Source& source);

Claims is_rasa, is_folder, is_luis, is_snips, is_label_studio, is_prodigy, is_doccano, is_spacy, is_jsonl,
    is_json, is_conllu, is_fasttext, is_csv, is_tsv;
Opens open_rasa, open_folder, open_luis, open_snips, open_label_studio, open_prodigy, open_doccano,
    open_spacy, open_json, open_conllu, open_fasttext, open_table, open_columns;

// Throws for a known format that plait does not read, with its name and the way out. The first looks only at
// those that are not text, which no --format can help.
void refuse_binary_formats(const Head& head);
void refuse_other_formats(const Head& head);

// The files of the format `folder`, which may be gzipped.
std::filesystem::path tokens_file_of(const std::filesystem::path& folder);
std::vector<std::filesystem::path> files_of_folder(const std::filesystem::path& folder);

}  // namespace plait::corpus
