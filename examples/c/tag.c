/* Prints the intent and the spans of each sentence: tag MODEL_FOLDER SENTENCE...
 *
 *   cc tag.c $(pkg-config --cflags --libs plait_c) -o tag */

#include <plait.h>
#include <stdio.h>

static bool print_tags(const plait_tagger* tagger, const char* sentence, char** error) {
  plait_prediction* prediction = plait_predict(tagger, sentence, NULL, error);
  if (prediction == NULL) return false;
  printf("%s\n", sentence);
  if (prediction->intent != NULL) {
    printf("  intent: %s (%.2f)\n", prediction->intent->label, prediction->intent->confidence);
  }
  for (size_t i = 0; i < prediction->span_count; ++i) {
    const plait_span* span = &prediction->spans[i];
    printf("  %s: %s (%.2f)\n", span->label, prediction->meanings[i].value, span->confidence);
  }
  plait_free_prediction(prediction);
  return true;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: tag MODEL_FOLDER SENTENCE...\n");
    return 2;
  }
  char* error = NULL;
  plait_tagger* tagger = plait_load(argv[1], "cpu", &error);
  bool succeeded = tagger != NULL;
  for (int i = 2; succeeded && i < argc; ++i) succeeded = print_tags(tagger, argv[i], &error);
  if (!succeeded) fprintf(stderr, "tag: %s\n", error);
  plait_free_text(error);
  plait_free_tagger(tagger);
  return succeeded ? 0 : 1;
}
