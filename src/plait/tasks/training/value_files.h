#pragma once

#include <map>
#include <string>
#include <vector>

#include "plait/tasks/train.h"
#include "plait/text/tokenizer.h"

namespace plait {

struct ListedValues {
  std::vector<std::string> values;
  std::map<std::string, std::string> synonyms;  // empty unless the list has canonical forms
};

// One list of --values. Throws if it is empty, or gives a text two canonical forms.
ListedValues read_values(const Values& list, const text::Tokenizer& tokenizer);

}  // namespace plait
