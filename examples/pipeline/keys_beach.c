/* The keys and the preset of a beach. */
#include "shot_beach.h"
#include "shot_keys.h"

#define SAND(field) KEY(IN(SAND), shot_sand, field)
#define STONES(field) KEY(IN(STONES), shot_stones, field)

/* clang-format off */
const shot_key beach_keys[] = {
    {SAND(enabled), SWITCH, "yes", "whether the tyres plough and throw grains"},

    {STONES(enabled), SWITCH, "yes", "whether they throw stones"},
    {0}};

static const preset_value beach_values[] = {
    {SECTION_PREVIEW, "ground", "sand"},
    {0}};
/* clang-format on */

const shot_preset beach_preset = {"beach", "dust", true, TYRE_SHOT | IN(SAND) | IN(STONES), beach_values};
