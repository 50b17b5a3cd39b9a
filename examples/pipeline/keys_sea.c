/* The keys and the preset of a wake. */
#include "shot_keys.h"

#define SEA(field) KEY(IN(SEA), shot_sea, field)
#define HULL(field) KEY(IN(HULL), shot_hull, field)
#define FOAM(field) KEY(IN(FOAM), shot_foam, field)

/* clang-format off */
const shot_key sea_keys[] = {
    {SEA(level), KEY_NUMBER, PLACE, "auto", "of still water; auto is 0 if the hull crosses that, or else floats it"},
    {SEA(cell_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "at a quality of 1", .unhashed = true},
    {SEA(method), KEY_CHOICE, "ewave|iwave", 0, 0, "ewave", "of the waves; the first has the true wake"},
    {SEA(depth), KEY_NUMBER, "m", 1e-3, 1e5, "auto", "of the water; auto is deep"},
    {SEA(damping), KEY_NUMBER, "1/s", 0, 100, "0.05", "how fast the waves' energy fades"},
    {SEA(upscale), KEY_WHOLE, "", 1, 3, "3", "drops of spray are half a cell wide, divided by this"},
    {SEA(rim), KEY_NUMBER, "hull lengths", 0.02, 4, "0.18", "over which the 3D water joins the waves"},
    {SEA(margin), KEY_NUMBER, "hull lengths", 0, 1000, "2", "of waves round the hull's path", .unhashed = true},
    {SEA(domain_min), KEY_VECTOR, PLACE, "auto", "a corner of the box that has waves, in place of that", .unhashed = true},
    {SEA(domain_max), KEY_VECTOR, PLACE, "auto", "the opposite corner; their heights do not count", .unhashed = true},
    {SEA(horizon), KEY_NUMBER, "hull lengths", 0, 1e4, "500", "by which the mesh goes on past that box"},
    {SEA(bend), KEY_NUMBER, "", 0, 1, "0.015", "of slope over which vertices merge; lower gives a finer mesh"},
    {SEA(max_substeps), KEY_WHOLE, "", 1, 1000, "64", "in a frame"},
    {SEA(max_iterations), KEY_WHOLE, "", 1, 10000, "100", "of a pressure solve"},

    {FILE_KEY(IN(HULL)), "holds the hull, if the input does not"},
    {KEY(IN(HULL), shot_pick, parts), PATTERNS, "", "its meshes; by default, those that travel, or all that nothing else picks"},
    {HULL(drive), ANSWER, "auto drives a hull that its file does not take anywhere",
     .unhashed = true},
    {HULL(speed), KEY_KEYED, "m/s", -100, 100, "auto", "of a driven hull; so too the next three",
     .unhashed = true},
    {HULL(turn_rate), KEY_KEYED, "degrees/s", -360, 360, "0", "to the left", .unhashed = true},
    {HULL(trim), KEY_KEYED, "degrees", -90, 90, "auto", "bow up; auto rises with the speed", .unhashed = true},
    {HULL(heel), KEY_KEYED, "degrees", -90, 90, "auto", "to the left; auto leans into a turn", .unhashed = true},
    {HULL(wash), KEY_KEYED, "", 0, 10, "1", "a factor on the propeller's race under the stern; 0 is none"},
    {HULL(friction), KEY_NUMBER, "", 0, 10, "0.1", "how much it drags the water along"},

    {FOAM(rate), KEY_KEYED, "1/s", 0, 1e4, "150", "of particles from each cell of churned surface; 0 is none"},
    {FOAM(onset), KEY_NUMBER, "", 0, 100, "0.25", "the churn at which it begins; lower whitens gentler water"},
    {FOAM(cover), KEY_NUMBER, "", 0, 10, "0.02", "the share of a cell that one particle whitens"},
    {FOAM(fade), KEY_NUMBER, "1/s", 0, 1e3, "0.6", "lower leaves a longer trail"},
    {FOAM(max_particles), KEY_WHOLE, "", 0, 1e9, "2000000", "past which fewer are born"},
    {FOAM(all_points), SWITCH, "no", "writes bubbles and floating foam with the spray"},
    {0}};

static const preset_value wake_values[] = {
    {SECTION_EMITTER, "noise", "0"},
    {SECTION_EMITTER, "grip", "1000"},
    {SECTION_CAMERA, "distance", "2.6"},
    {SECTION_CAMERA, "height", "0.8"},
    {SECTION_CAMERA, "field_of_view", "55"},
    {SECTION_PREVIEW, "colour", "0.004 0.03 0.05"},
    {0}};
/* clang-format on */

#define WAKE_SHOT ((ANY_SHOT & ~IN(GROUND)) | IN(SEA) | IN(HULL) | IN(FOAM))

const shot_preset wake_preset = {"wake", "water", false, WAKE_SHOT, wake_values};
