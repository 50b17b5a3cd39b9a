/* The keys and the preset of a beach. */
#include "shot_beach.h"
#include "shot_keys.h"

#define SAND(field) KEY(IN(SAND), shot_sand, field)
#define THROWN_SAND(field) KEY(IN(SAND), shot_thrown, field)
#define STONES(field) KEY(IN(STONES), shot_stones, field)
#define THROWN_STONES(field) KEY(IN(STONES), shot_thrown, field)

/* clang-format off */
const shot_key beach_keys[] = {
    {THROWN_SAND(enabled), SWITCH, "yes", "whether the tyres plough and throw grains"},
    {SAND(grain_size), KEY_NUMBER, "m", 1e-4, 10, "auto", "across the largest, at a quality of 1"},
    {SAND(sink), KEY_NUMBER, "m", 0, 100, "auto", "how deep the tyres plough"},
    {SAND(width), KEY_NUMBER, "m", 1e-3, 1e3, "auto", "of the loose sand along each tyre's track"},
    {SAND(depth), KEY_NUMBER, "m", 0, 100, "auto", "of that loose sand"},
    {SAND(friction), KEY_NUMBER, "", 0, 10, "0.5", "between grains; higher stands in steeper banks"},
    {SAND(tyre_friction), KEY_NUMBER, "", 0, 100, "2", "of the vehicles"},
    {SAND(drag), KEY_NUMBER, "1/s", 0, 1e3, "0.6", "how fast the air slows a grain"},
    {THROWN_SAND(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on what the treads fling, besides what they plough"},
    {THROWN_SAND(rolling), KEY_NUMBER, "kg/m^2", 0, 1e4, "0.5", "flung for the ground that a tread passes over"},
    {THROWN_SAND(slipping), KEY_NUMBER, "kg/m^2", 0, 1e4, "40", "and for the tread that slides"},
    {THROWN_SAND(fling), KEY_NUMBER, "", 0, 4, "0.8", "the share of the tread's velocity that it takes"},
    {THROWN_SAND(lift), KEY_NUMBER, "degrees", 0, 90, "35", "the angle above the ground at which it leaves"},
    {THROWN_SAND(scatter), KEY_NUMBER, "", 0, 1, "0.3", "the share of its speed by which a grain strays"},
    {THROWN_SAND(body_collides), SWITCH, "yes", "whether grains hit the vehicles' bodies"},
    {SAND(buried), SWITCH, "no", "also writes the grains that are under the ground's surface"},
    {SAND(cfl), KEY_NUMBER, "grain sizes", 0.01, 1, "0.7", "that anything may move in a substep"},
    {SAND(max_speed), KEY_NUMBER, "m/s", 0.01, 1e3, "20", "of a grain"},
    {SAND(max_substeps), KEY_WHOLE, "", 1, 1e6, "2000", "in a frame"},

    {THROWN_STONES(enabled), SWITCH, "yes", "whether the tyres throw stones"},
    {STONES(size), KEY_NUMBER, "m", 1e-4, 10, "auto", "across a middling one"},
    {STONES(size_range), KEY_NUMBER, "", 1, 100, "3", "the largest over the smallest"},
    {THROWN_STONES(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on their number"},
    {THROWN_STONES(rolling), KEY_NUMBER, "1/m^2", 0, 1e6, "0", "for the ground that a tread passes over"},
    {THROWN_STONES(slipping), KEY_NUMBER, "1/m^2", 0, 1e6, "auto", "for the tread that slides"},
    {THROWN_STONES(fling), KEY_NUMBER, "", 0, 4, "0.7", "the share of the tread's velocity that they take"},
    {THROWN_STONES(lift), KEY_NUMBER, "degrees", 0, 90, "30", "the angle above the ground at which they leave"},
    {THROWN_STONES(scatter), KEY_NUMBER, "", 0, 1, "0.4", "the share of its speed by which one strays"},
    {THROWN_STONES(body_collides), SWITCH, "yes", "whether they hit the vehicles' bodies"},
    {STONES(spin), KEY_NUMBER, "", 0, 10, "0.2", "the most that one's ends whirl at, over its speed"},
    {STONES(friction), KEY_NUMBER, "", 0, 10, "0.9", "of stones and the ground"},
    {STONES(restitution), KEY_NUMBER, "", 0, 1, "0.15", "how well they bounce"},
    {0}};

static const preset_value beach_values[] = {
    {SECTION_GAS, "dissipation", "0.7"},
    {SECTION_CAMERA, "height", "0.3"},
    {SECTION_PREVIEW, "colour", "0.82 0.68 0.48"},
    {SECTION_PREVIEW, "extinction", "3.5"},
    {SECTION_PREVIEW, "ground", "sand"},
    {0}};
/* clang-format on */

const shot_preset beach_preset = {"beach", "dust", true, TYRE_SHOT | IN(SAND) | IN(STONES), beach_values};
