/* The keys of vehicles and their dust, and the presets that have no more than those and a gas. */
#include "../../fx_tread.h"
#include "shot_keys.h"

#define DUST(field) KEY(IN(DUST), shot_dust, field)
#define VEHICLE(field) KEY(IN(VEHICLE), shot_vehicle, field)
#define PATH(field) KEY(IN(PATH), shot_path, field)
#define CROWD(field) KEY(IN(CROWD), shot_crowd, field)
#define WHEEL(field) KEY(IN(WHEEL), shot_wheel, field)

/* clang-format off */
const shot_key vehicle_keys[] = {
    {FILE_KEY(IN(VEHICLE)), "holds more vehicles, besides the input's"},
    {KEY(IN(VEHICLE), shot_pick, parts), PATTERNS, "", "where to look for vehicles; by default, in all the file"},
    {VEHICLE(wheels), PATTERNS, "", "the parts that hold road wheels; by default, shape and motion tell"},
    {VEHICLE(body), PATTERNS, "", "parts that hold none, such as a spare"},
    {VEHICLE(radius), KEY_NUMBER, LENGTH, "auto", "of the wheels"},

    {PATH(vehicle), KEY_WHOLE, "", 1, 1e6, "1", "which one to drive, in place of its animation"},
    {PATH(start), KEY_NUMBER, FRAME, "auto", "when it is at the first point"},
    {PATH(points), KEY_VECTOR_LIST, PLACE, "auto", "to pass through; auto launches, drifts and brakes"},
    {PATH(speed), KEY_LIST, "m/s", 0, 400, "10", "one value, or one for each point; so too the next three"},
    {PATH(wheelspin), KEY_LIST, "m/s", 0, 400, "0", "by which the rear treads outrun the ground"},
    {PATH(drift), KEY_LIST, "degrees", -85, 85, "0", "by which the nose points left of the path"},
    {PATH(lock), KEY_LIST, "", 0, 1, "0", "how far the brakes stop the wheels"},

    {CROWD(copy), ANSWER,
     "whether vehicles are copied and driven; auto copies a lone one, unless it is an animation from --input"},
    {CROWD(pattern), KEY_CHOICE, "race|derby", 0, 0, "race", "a pack on a winding track, or loops that cross"},
    {CROWD(count), KEY_WHOLE, "", 1, FX_CROWD_LIMIT, "auto", "of vehicles in all; auto is 7 in a race and 14 in a derby"},
    {CROWD(speed), KEY_NUMBER, "m/s", 0.01, 400, "auto", "on average; auto goes by the vehicle's length"},
    {CROWD(size), KEY_NUMBER, "", 0.75, 10, "1", "a factor on the bends and loops"},
    {CROWD(drift), KEY_NUMBER, "", 0, 1, "0.8", "how far they slide"},
    {CROWD(seed), KEY_WHOLE, "", 0, 1e9, "0", "other routes, for all but the first"},
    {CROWD(position), KEY_VECTOR, PLACE, "auto", "of a race's start or a derby's pit; auto is where the vehicle stands"},
    {CROWD(start), KEY_NUMBER, FRAME, "auto", "when the pattern begins; auto is the shot's first"},
    {CROWD(lead_in), KEY_NUMBER, "s", 0, 1e4, "2", "that they have been driving by then, for old tracks and a warm-up"},
    {CROWD(duration), KEY_NUMBER, "s", 0.01, 1e4, "3", "that they go on for, or to shot.end if that is later"},

    {DUST(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on all that the tyres emit", .unhashed = true},
    {DUST(rolling), KEY_NUMBER, "kg/m^2", 0, 1e4, NULL, "for the ground that a tread passes over"},
    {DUST(slipping), KEY_NUMBER, "kg/m^2", 0, 1e4, NULL, "for the tread that slides"},
    {DUST(sideways), KEY_NUMBER, "", 0, 100, NULL, "a factor on slip across the wheel, as in a drift"},
    {DUST(braking), KEY_NUMBER, "", 0, 100, NULL, "a factor on slip under braking"},
    {DUST(threshold), KEY_NUMBER, "m/s", 0, 1e3, NULL, "slip that raises nothing"},
    {DUST(size), KEY_NUMBER, "", 0.01, 10, NULL, "an emitter's radius over its wheel's"},
    {DUST(fling), KEY_NUMBER, "", 0, 4, NULL, "the share of the tread's velocity that dust is thrown with"},
    {DUST(lift), KEY_NUMBER, "degrees", 0, 90, NULL, "the angle above the ground at which it is thrown"},
    {DUST(grip), KEY_NUMBER, "1/s", 0, 1e4, NULL, "how fast the air there takes that velocity"},
    {DUST(heating), KEY_NUMBER, "K/m", 0, 1e4, NULL, "K/s for each m/s of slip"},
    {DUST(expansion), KEY_NUMBER, "1/m", 0, 100, NULL, "swelling, in 1/s for each m/s of slip"},
    {DUST(noise), KEY_NUMBER, "", 0, 1, NULL, "how patchy emission is"},

    {WHEEL(label), PATTERNS, "", "wheels as `fx wheels` names them; by default, the section's name"},
    {WHEEL(parts), PATTERNS, "", "or by the paths of their tyres"},
    {WHEEL(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on all that they emit, and on their marks"},
    {WHEEL(dust), KEY_KEYED, "", 0, 1e4, "1", "a factor on their dust or smoke alone"},
    {WHEEL(marks), KEY_KEYED, "", 0, 1e4, "1", "a factor on their tread marks alone"},
    {0}};

static const preset_value dust_values[] = {{0}};

static const preset_value tyre_smoke_values[] = {
    {SECTION_GAS, "dissipation", "0.6"},
    {SECTION_GAS, "turbulence", "6"},
    {SECTION_PREVIEW, "colour", "0.9 0.9 0.92"},
    {SECTION_PREVIEW, "glow", "0"},
    {SECTION_PREVIEW, "ground", "asphalt"},
    {0}};
/* clang-format on */

const shot_preset dust_preset = {"dust", "dust", true, TYRE_SHOT, dust_values};
const shot_preset tyre_smoke_preset = {"tyre-smoke", "smoke", true, TYRE_SHOT, tyre_smoke_values};

void shot_dust_defaults(int preset, shot_dust *dust) {
    fx_dust source = preset == PRESET_TYRE_SMOKE ? fx_dust_tyre_smoke() : fx_dust_defaults();
    dust->rolling = source.rolling;
    dust->slipping = source.slipping;
    dust->sideways = source.sideways;
    dust->braking = source.braking;
    dust->threshold = source.threshold;
    dust->size = source.size;
    dust->fling = source.fling;
    dust->lift = source.lift / SHOT_DEGREE;
    dust->grip = source.grip;
    dust->heating = source.heating;
    dust->expansion = source.expansion;
    dust->noise = source.noise;
}
