/* The keys of tread marks and of the vehicles' own meshes, and the preset that has no more than those. */
#include "shot_keys.h"

#define TREAD(field) KEY(IN(TREAD), shot_tread, field)
#define MARK(field) KEY(IN(MARK), shot_mark, field)
#define WRAPS(field) KEY(IN(WRAPS), shot_wraps, field)
#define RAMP KEY_KEYED, "", -1, 1, "auto"

/* clang-format off */
const shot_key tread_keys[] = {
    {TREAD(enabled), SWITCH, "yes", "whether the shot has marks"},
    {TREAD(vehicles), SWITCH, "yes", "whether they leave any; under the preset tread, no looks for none"},
    {TREAD(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on how hard every wheel marks"},
    {TREAD(ribbons), KEY_FILE, "file", 0, 0, "", "an edited tread_ribbons.ply, to bake in place of the shot's own"},
    {TREAD(ground), KEY_CHOICE, "auto|dirt|sand|asphalt", 0, 0, "auto",
     "fills in the keys that are auto, and preview.ground; auto goes by that"},
    {TREAD(rut), KEY_NUMBER, "m", 0, 10, "auto", "by which a tyre sinks"},
    {TREAD(print), KEY_NUMBER, "m", 0, 10, "auto", "by which its rubber presses deeper than its grooves"},
    {TREAD(berm), KEY_NUMBER, "m", 0, 10, "auto", "the height of the raised edges"},
    {TREAD(albedo), KEY_NUMBER, "", 0, 10, "auto", "a factor on the ground's colour, under rubber"},
    {TREAD(specular), KEY_NUMBER, "", 0, 10, "auto", "and on its specular reflection"},
    {TREAD(pattern), KEY_CHOICE, "auto|road|knobs|chevron|slick", 0, 0, "auto",
     "of the tread; auto is knobs, or on asphalt road"},
    {TREAD(image), KEY_FILE, "file", 0, 0, "", "your own pattern: a PNG, white for rubber, with its width across the tread"},
    {TREAD(repeats), KEY_WHOLE, "", 1, 1000, "auto", "of the pattern round a tyre; auto keeps its proportions"},
    {TREAD(presence_slip), RAMP, "how strong a mark is, keyed over slip from 0 to 1, not over frames"},
    {TREAD(presence_spin), RAMP, "added to that, keyed over spin from -1, locked, to 1"},
    {TREAD(blur_slip), RAMP, "likewise, how far the pattern is smeared"},
    {TREAD(blur_spin), RAMP, "added to that"},
    {TREAD(noise_slip), RAMP, "likewise, how far it breaks into streaks"},
    {TREAD(noise_spin), RAMP, "added to that"},
    {TREAD(noise_size), KEY_NUMBER, "m", 1e-5, 100, "auto", "along a streak"},
    {TREAD(texel_size), KEY_NUMBER, "m", 1e-5, 100, "auto", "at a quality of 1"},
    {TREAD(tile_size), KEY_WHOLE, "texels", 32, 8192, "512", "along a tile's side"},
    {TREAD(raw), SWITCH, "yes", "also writes presence, slip, spin and birth time, for your own shader"},
    {TREAD(clearance), KEY_NUMBER, "m", 0, 10, "auto", "raises the USD's patches; auto just clears the set's ground, or is 0"},

    {MARK(points), KEY_VECTOR_LIST, PLACE, "auto", "two or more to draw a mark through; the ground decides their height"},
    {MARK(start), KEY_NUMBER, FRAME, "auto", "when it begins; auto is the shot's first frame"},
    {MARK(end), KEY_NUMBER, FRAME, "auto", "when it reaches the last point; auto draws it all at once"},
    {MARK(width), KEY_NUMBER, LENGTH, "auto", "of the tyre that it stands for; auto is the vehicles', or a car's"},
    {MARK(radius), KEY_NUMBER, LENGTH, "auto", "of that tyre"},
    {MARK(load), KEY_LIST, "", 0, 100, "1", "how hard it presses: one value, or one for each point; so too the next two"},
    {MARK(slip), KEY_LIST, "", 0, 1, "0", "0 rolls and 1 slides"},
    {MARK(spin), KEY_LIST, "", -1, 1, "0", "-1 is locked and 1 spins on the spot"},

    {WRAPS(wheels), SWITCH, "no", "writes the wheels' own meshes"},
    {WRAPS(wheel_wraps), SWITCH, "no", "writes their shrinkwraps, which are closed"},
    {WRAPS(body_wraps), SWITCH, "no", "and those of the bodies"},
    {WRAPS(deforming), SWITCH, "yes", "no keeps their rest shapes"},
    {WRAPS(spin), SWITCH, "yes", "with no, wheels steer and lean but do not turn"},
    {WRAPS(collide), SWITCH, "no", "makes the shrinkwraps the vehicles' colliders in gas, mud and sand"},
    {WRAPS(resolution), KEY_WHOLE, "cells", 8, 256, "64", "along a body's shrinkwrap"},
    {0}};

static const preset_value tread_values[] = {
    {SECTION_CAMERA, "distance", "2.6"},
    {SECTION_CAMERA, "height", "1.1"},
    {0}};
/* clang-format on */

const shot_preset tread_preset = {"tread", "tread", true, (ANY_SHOT & ~PROPS) | VEHICLES, tread_values};
