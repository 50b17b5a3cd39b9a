/* The keys that any shot has. */
#include "shot_keys.h"

#define SHOT(field) KEY(IN(SHOT), shot_settings, field)
#define OUTPUT(field) KEY(IN(OUTPUT), shot_output, field)
#define CAMERA(field) KEY(IN(CAMERA), shot_camera, field)
#define PREVIEW(field) KEY(IN(PREVIEW), shot_preview, field)
#define FARM(field) KEY(IN(FARM), shot_farm, field)
#define PROP(field) KEY(PROPS | BOUNDS, shot_prop, field)
#define EMITTER(field) KEY(IN(EMITTER), shot_prop, field)

/* clang-format off */
const shot_key common_keys[] = {
    {SHOT(input), KEY_FILE, "file", 0, 0, "",
     "the main asset, which the presets with vehicles or a hull need; --input replaces it"},
    {SHOT(preset), KEY_CHOICE, "dust|tyre-smoke|smoke|fire|cloud|mud|sauce|wake|beach|dump|derez|tread|derby|race", 0, 0, "dust",
     "sets the other keys' defaults; dust, tyre-smoke, mud, beach, tread, derby and race look for vehicles"},
    {SHOT(quality), KEY_NUMBER, "", 0.05, 16, "1",
     "divides the cell or texel size, and multiplies the pictures' size if that is auto", .unhashed = true},
    {SHOT(start), KEY_WHOLE, FRAME, "auto", "the first frame that is written", .unhashed = true},
    {SHOT(end), KEY_WHOLE, FRAME, "auto", "the last", .unhashed = true},
    {SHOT(warm_up), KEY_WHOLE, "frames", 0, SHOT_FRAME_LIMIT, "0", "simulated before the start, and not written",
     .unhashed = true},
    {SHOT(frame_rate), KEY_NUMBER, "frames/s", 0.1, 10000, "auto",
     "USD and sequences keep their frame numbers; glTF keeps its seconds"},
    {SHOT(metres_per_unit), KEY_NUMBER, "m", 1e-6, 1e4, "auto", "the size of one of the input's units"},
    {SHOT(up_axis), KEY_CHOICE, "auto|y|z", 0, 0, "auto", "the input's"},
    {SHOT(forward), KEY_VECTOR, "input axes", -1e6, 1e6, "auto", "roughly where vehicles or a bow face at first"},
    {SHOT(clip), KEY_TEXT, "name", 0, 0, "", "which of the input's animations to play"},
    {SHOT(seed), KEY_WHOLE, "", 0, 1e9, "1", "another seed gives another take", .unhashed = true},

    {OUTPUT(ply), SWITCH, "yes", "writes meshes, such as a liquid's, as PLY", .unhashed = true},
    {OUTPUT(usd), SWITCH, "yes", "and as USD, which shot.usda refers to", .unhashed = true},
    {OUTPUT(half), SWITCH, "yes", "16-bit floats in the caches"},
    {OUTPUT(threshold), KEY_NUMBER, "kg/m^3", 0, 1e3, "0", "thinner smoke is not written"},
    {OUTPUT(velocity_reach), KEY_WHOLE, "cells", 1, 64, "2", "how far vel reaches past density"},
    {OUTPUT(checkpoint_every), KEY_WHOLE, "frames", 1, SHOT_FRAME_LIMIT, "24", "between the checkpoints that are kept",
     .unhashed = true},
    {OUTPUT(with_input), SWITCH, "no", "makes a USD input a sublayer of shot.usda, by its full path", .unhashed = true},

    {FILE_KEY(IN(CAMERA)), "holds the camera, if the input does not"},
    {KEY(IN(CAMERA), shot_pick, parts), PATTERNS, "", "picks a camera by its path"},
    {CAMERA(position), KEY_KEYED_VECTOR, PLACE, "auto", "auto tracks the vehicles, or frames the air over the emitters"},
    {CAMERA(target), KEY_KEYED_VECTOR, PLACE, "auto", "auto looks at them"},
    {CAMERA(field_of_view), KEY_KEYED, "degrees", 1, 160, "44", "across the picture"},
    {CAMERA(vehicle), KEY_WHOLE, "", 1, 1e6, "auto", "which one to track, counted from 1; auto is all"},
    {CAMERA(angle), KEY_KEYED, "degrees", -3600, 3600, "auto",
     "round to the left from the nose, or without vehicles from the front; 180 is behind"},
    {CAMERA(distance), KEY_KEYED, "vehicle lengths", 0.1, 1000, "3.3", "from what it tracks"},
    {CAMERA(height), KEY_KEYED, "vehicle lengths", 0, 1000, "0.22", "above the hubs"},

    {PREVIEW(enabled), SWITCH, "yes", "whether to render pictures"},
    {PREVIEW(compare), SWITCH, "yes", "shows the gas, its edit and its sweetening side by side, not just the last"},
    {PREVIEW(width), KEY_WHOLE, "pixels", 16, 8192, "auto", "of each view; auto fits 960 by 720 at a quality of 1"},
    {PREVIEW(height), KEY_WHOLE, "pixels", 9, 8192, "auto", "auto goes by the aspect"},
    {PREVIEW(aspect), KEY_NUMBER, "", 0.1, 10, "auto", "width over height; auto is a file's camera's, or 16:9"},
    {PREVIEW(colour), KEY_VECTOR, "linear RGB", 0, 1, "0.72 0.56 0.39", "of the smoke, the liquid or a derez's glow"},
    {PREVIEW(extinction), KEY_NUMBER, "m^2/kg", 0, 1e6, "18", "how opaque it is"},
    {PREVIEW(glow), KEY_NUMBER, "", 0, 1e6, "1", "a gain on the light of hot gas or a derez; 0 hides flames"},
    {PREVIEW(detail_size), KEY_NUMBER, "m", 1e-6, 1e4, "auto", "of the pattern that flows with a liquid"},
    {PREVIEW(ripples), KEY_NUMBER, "", 0, 1, "0.3", "how much the wind ruffles a sea, in the pictures only"},
    {PREVIEW(ground), KEY_CHOICE, "dirt|asphalt|studio|sand|grid", 0, 0, "dirt", "its look"},
    {PREVIEW(sun), KEY_VECTOR, "input axes", -1e6, 1e6, "auto", "towards it; auto lights from the side"},
    {PREVIEW(exposure), KEY_NUMBER, "stops", -16, 16, "0", "above 0 is brighter"},
    {PREVIEW(hide), PATTERNS, "", "parts to leave out of the pictures"},

    {KEY(IN(TASKS), shot_tasks, locked), PATTERNS, "", "tasks whose results stay, whatever is edited"},

    {FARM(partition), KEY_TEXT, "name", 0, 0, "", "Slurm's, for the jobs of fx farm; none is the site's default"},
    {FARM(account), KEY_TEXT, "name", 0, 0, "", "that they are charged to"},
    {FARM(minutes), KEY_WHOLE, "minutes", 1, 525600, "auto", "the time limit of each; auto is the partition's"},
    {FARM(threads), KEY_WHOLE, "cores", 1, FX_THREAD_LIMIT, "2", "of each; --threads replaces it"},
    {FARM(jobs), KEY_WHOLE, "", 1, 1e6, "auto", "the most clusters that run at once; auto is no limit"},
    {FARM(memory_factor), KEY_NUMBER, "", 0.01, 1e6, "1", "multiplies the memory that each asks for"},
    {FARM(array_size), KEY_WHOLE, "", 1, 4e6, "auto",
     "the most clusters in one job array; auto is 1000, and --submit lowers it to what Slurm allows"},

    {FILE_KEY(IN(GROUND)), "holds the ground, if the input does not"},
    {KEY(IN(GROUND), shot_pick, parts), PATTERNS, "", "its meshes; without any, it is where the tyres touch"},
    {KEY(IN(GROUND), shot_ground, height), KEY_NUMBER, PLACE, "auto", "of level ground, in place of meshes"},

    {PROP(enabled), SWITCH, "yes", "no takes it away, as an edit may want to"},
    {PROP(shape), KEY_CHOICE, "auto|sphere|box|cylinder|capsule|mesh|everywhere", 0, 0, "auto",
     "auto goes by the keys given"},
    {FILE_KEY(PROPS | BOUNDS), "holds the mesh, if the input does not"},
    {KEY(PROPS | BOUNDS, shot_pick, parts), PATTERNS, "", "the mesh's parts, which may move and deform"},
    {PROP(inside), KEY_CHOICE, "enclosed|below|nothing", 0, 0, "enclosed", "what counts as inside the mesh"},
    {PROP(position), KEY_KEYED_VECTOR, PLACE, "0 0 0", "of a shape's centre"},
    {PROP(offset), KEY_KEYED_VECTOR, PLACE, "0 0 0", "moves a shape or a mesh from where it would be"},
    {PROP(follow_camera), SWITCH, "no", "counts the position from the camera's"},
    {PROP(rotation), KEY_KEYED_VECTOR, "degrees", -1e6, 1e6, "0 0 0", "about the input's x, then y, then z"},
    {PROP(radius), KEY_NUMBER, LENGTH, "auto", "of a sphere, cylinder or capsule"},
    {PROP(length), KEY_NUMBER, LENGTH, "auto", "of a cylinder or capsule, which stands upright"},
    {PROP(size), KEY_VECTOR, LENGTH, "auto", "of a box, from side to side"},
    {PROP(thickness), KEY_NUMBER, "input units", 0, 1e12, "auto",
     "added all round; auto gives a mesh one cell, or in a liquid half of one"},
    {KEY(PROPS & ~IN(COLLIDER), shot_prop, softness), KEY_NUMBER, "input units", 0, 1e12, "0",
     "the depth over which it fades in"},
    {KEY(IN(COLLIDER), shot_prop, friction), KEY_NUMBER, "", 0, 10, "0", "how much it drags the air along"},
    {EMITTER(rate), KEY_KEYED, "kg/s", 0, 1e9, "1", "of smoke or liquid"},
    {EMITTER(fuel_rate), KEY_KEYED, "kg/s", 0, 1e6, "0", "of fuel, which needs heating to light"},
    {EMITTER(heating), KEY_KEYED, "K/s", -1e5, 1e5, "0", "of the air in it"},
    {EMITTER(expansion), KEY_KEYED, "1/s", -1e3, 1e3, "0", "how fast that air swells"},
    {EMITTER(velocity), KEY_KEYED_VECTOR, "m/s", -400, 400, "auto", "in the input's axes; auto leaves the air's"},
    {EMITTER(grip), KEY_KEYED, "1/s", 0, 1e4, "20", "how fast the air takes that velocity"},
    {EMITTER(noise), KEY_NUMBER, "", 0, 1, "0.5", "how patchy it is"},
    {EMITTER(noise_size), KEY_NUMBER, "m", 1e-3, 1e3, "0.4", "of the patches"},
    {KEY(IN(FORCE), shot_prop, acceleration), KEY_KEYED_VECTOR, "m/s^2", -1e4, 1e4, "0 0 0", "in the input's axes"},
    {KEY(IN(KILL), shot_prop, drain), KEY_KEYED, "1/s", 0, 1e6, "200", "how fast smoke or liquid in it dies"},
    {KEY(BOUNDS, shot_prop, start), KEY_WHOLE, FRAME, "auto",
     "from when it acts; auto is the shot's first frame, or to detach the first release"},
    {0}};
/* clang-format on */
