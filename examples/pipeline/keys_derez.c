/* The keys and the preset of a derez. */
#include "shot_derez.h"
#include "shot_keys.h"

#define CUBES(field) KEY(IN(CUBES), shot_cubes, field)
#define FRONT(field) KEY(IN(FRONT), shot_front, field)
#define CHUNKS(field) KEY(IN(CHUNKS), shot_chunks, field)
#define RAGDOLL(field) KEY(IN(RAGDOLL), shot_ragdoll, field)
#define LIMB(field) KEY(IN(LIMB), shot_limb, field)

/* clang-format off */
const shot_key derez_keys[] = {
    {FILE_KEY(IN(BODY)), "holds the animated character, if the input does not"},
    {KEY(IN(BODY), shot_pick, parts), PATTERNS, "", "its meshes; by default, all that nothing else picks"},
    {KEY(IN(BODY), shot_body, loop), ANSWER, "repeats its animation, or else holds the end; auto repeats a cycle"},

    {FILE_KEY(IN(REST)), "holds the pose to dice, such as a T-pose"},
    {KEY(IN(REST), shot_pick, parts), PATTERNS, "", "its meshes, which have the body's vertices and faces"},
    {KEY(IN(REST), shot_rest, pose), KEY_CHOICE, "auto|bind|first", 0, 0, "auto", "without those: a skin's bind pose, or the animation's first"},

    {CUBES(count), KEY_WHOLE, "", 1, 1.6e7, "20000", "roughly, on the last level; times the cube of shot.quality"},
    {CUBES(size), KEY_NUMBER, LENGTH, "auto", "the edge of the largest, in place of a count; shot.quality divides it"},
    {CUBES(levels), KEY_WHOLE, "", 1, 3, "3", "of size; each halves the edge, and is simulated in a stage of its own"},
    {CUBES(stop_after), KEY_WHOLE, "", 1, 3, "3", "the last stage to run", .unhashed = true},
    {CUBES(delay), KEY_NUMBER, "s", 0, 1e4, "auto", "from when a cube is by itself until it splits", .unhashed = true},
    {CUBES(delay_spread), KEY_NUMBER, "", 0, 1, "0.9", "the share by which that varies from cube to cube", .unhashed = true},
    {CUBES(velocity), KEY_VECTOR, "m/s", -400, 400, "0 0 0", "that cubes gain as they are released, in the input's axes"},
    {CUBES(burst), KEY_NUMBER, "m/s", 0, 400, "auto", "that those on the surface gain, outward"},
    {CUBES(scatter), KEY_NUMBER, "m/s", 0, 400, "auto", "that each gains, in any direction"},
    {CUBES(density), KEY_NUMBER, "kg/m^3", 1e-3, 1e6, "2500", "that of glass"},
    {CUBES(friction), KEY_NUMBER, "", 0, 10, "0.55", "of the cubes and the ground"},
    {CUBES(restitution), KEY_NUMBER, "", 0, 1, "0.2", "how much they bounce"},
    {CUBES(gravity), KEY_NUMBER, "m/s^2", -1e3, 1e3, "9.81", "downward"},
    {CUBES(accuracy), KEY_NUMBER, "", 0.1, 100, "1", "a factor on the solver's passes; more make heaps firmer"},
    {CUBES(table), KEY_FILE, "file", 0, 0, "", "an edited copy of derez_points.csv, whose values replace the shot's"},

    {FRONT(enabled), ANSWER, "auto is yes, unless there is a [release.NAME] or [limb.NAME] and no start point"},
    {FRONT(from), KEY_TEXT, "a joint, or x y z in input units", 0, 0, "auto", "the start point, on the body as it stands at that frame"},
    {FRONT(start), KEY_NUMBER, FRAME, "auto", "when it sets out"},
    {FRONT(speed), KEY_NUMBER, "m/s", 1e-6, 1e6, "auto", "along the body"},
    {FRONT(reach), KEY_NUMBER, LENGTH, "auto", "along the body, at which it stops; auto never does"},
    {FRONT(noise), KEY_NUMBER, "", 0, 1, "0.4", "how ragged it is"},
    {FRONT(noise_size), KEY_NUMBER, "m", 1e-6, 1e4, "auto", "of its rags"},

    {CHUNKS(count), KEY_WHOLE, "", 0, 1e6, "90", "that the body breaks into first; 0 releases single cubes"},
    {CHUNKS(hold), KEY_NUMBER, "s", 0, 1e4, "0", "for which one stays whole"},
    {CHUNKS(crumble), KEY_NUMBER, "m/s", 0, 1e4, "auto", "at which it then wears away from its edges; 0 is never"},

    {RAGDOLL(joints), KEY_TEXT, "patterns, or x y z of each in the rest pose", 0, 0, "auto", "what falls intact bends at them"},
    {RAGDOLL(start), KEY_NUMBER, FRAME, "auto", "when the whole body goes limp; auto is never"},
    {RAGDOLL(swing), KEY_NUMBER, "degrees", 0, 85, "60", "that a joint can bend"},

    {LIMB(enabled), SWITCH, "yes", "no leaves it on"},
    {LIMB(joint), KEY_TEXT, "joint", 0, 0, "", "all that is skinned to it, or to those below it, comes off in one piece"},
    {LIMB(start), KEY_NUMBER, FRAME, "auto", "when it does; auto is when the front or a bound reaches the joint, or else front.start"},
    {LIMB(gap), KEY_NUMBER, "input units", 0, 1e9, "auto", "of it that turns to cubes to free it; auto is 3% of the body, and the least is one layer"},
    {LIMB(velocity), KEY_VECTOR, "m/s", -400, 400, "auto", "that it gains, in the input's axes; auto is a push away from the body"},
    {LIMB(breaks), KEY_CHOICE, "never|front|landing", 0, 0, "never", "as the front or a bound reaches it, or all at once when it would land"},
    {LIMB(hold), KEY_NUMBER, "s", 0, 1e4, "0", "for which it stays whole first, from when it comes off or lands"},
    {0}};

static const preset_value derez_values[] = {
    {SECTION_COLLIDER, "friction", "0.4"},
    {SECTION_CAMERA, "field_of_view", "36"},
    {SECTION_PREVIEW, "aspect", "1.333"},
    {SECTION_PREVIEW, "colour", "0.1 0.55 1"},
    {SECTION_PREVIEW, "ground", "grid"},
    {0}};
/* clang-format on */

#define BREAKING (IN(BODY) | IN(REST) | IN(CUBES) | IN(FRONT) | IN(CHUNKS) | IN(RAGDOLL) | IN(LIMB) | BOUNDS)
#define DEREZ_SHOT ((ANY_SHOT & ~(IN(EMITTER) | IN(KILL))) | BREAKING)

const shot_preset derez_preset = {"derez", "derez", false, DEREZ_SHOT, derez_values};
