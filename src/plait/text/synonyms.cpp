#include "plait/text/synonyms.h"

#include <unordered_set>

#include "plait/io/text.h"
#include "plait/text/characters.h"
#include "plait/text/spelling.h"

namespace plait::text {

std::string loose_form(std::string_view text) {
  std::string form;
  std::string pending;  // what has been passed over since the last character that counts
  bool after_digit = false;
  RunReader reader(text);
  for (Run run = reader.next(); !run.empty(); run = reader.next()) {
    if (after_digit && pending.empty()) pending += ' ';
    for (const Character& character : run) {
      if (character.code < 0x80 &&
          std::string_view(".,-'_").find(static_cast<char>(character.code)) != std::string_view::npos) {
        if (pending == " ") pending.clear();
        pending += static_cast<char>(character.code);
        continue;
      }
      const bool is_digit = character.kind == Kind::digit;
      if (is_digit && (after_digit || form.empty())) form += pending;
      pending.clear();
      form += character.text;
      after_digit = is_digit;
    }
  }
  return skeleton(form.empty() ? pending : form);
}

void overlay(SynonymTable& table, const SynonymTable& newer) {
  for (const auto& [label, entries] : newer) {
    if (entries.empty()) continue;
    std::map<std::string, std::string>& own = table[label];
    if (!own.empty()) {
      std::unordered_set<std::string> forms;
      for (const auto& [text, value] : entries) forms.insert(loose_form(text));
      std::erase_if(own, [&](const auto& entry) { return forms.contains(loose_form(entry.first)); });
    }
    own.insert(entries.begin(), entries.end());
  }
}

Synonyms::Synonyms(const SynonymTable& table) {
  for (const auto& [label, entries] : table) {
    Values& values = labels_[label];
    for (const auto& [text, value] : entries) {
      values.exact.emplace(text, &value);
      values.loose.emplace(loose_form(text), &value);
    }
    for (const auto& [text, value] : entries) {
      if (values.exact.emplace(value, &value).second) values.loose.emplace(loose_form(value), &value);
    }
  }
}

const std::string* Synonyms::find(std::string_view label, std::string_view text) const {
  const std::string exact = io::composed(text);
  for (const std::string_view scope : {label, std::string_view()}) {
    const auto own = labels_.find(scope);
    if (own == labels_.end()) continue;
    const Values& values = own->second;
    if (const auto found = values.exact.find(exact); found != values.exact.end()) return found->second;
    if (const auto found = values.loose.find(loose_form(exact)); found != values.loose.end())
      return found->second;
  }
  return nullptr;
}

}  // namespace plait::text
