/* A libFuzzer target for binary USD. The reader goes by content, so only the seeds differ from those of usda.c. */
#include "usda.c" /* NOLINT(bugprone-suspicious-include) */
