/* The keys and the preset of a dump. */
#include "shot_dump.h"
#include "shot_keys.h"

#define ITEM(field) KEY(IN(ITEM), shot_item, field)
#define TRASH(field) KEY(IN(TRASH), shot_trash, field)
#define DECK(field) KEY(IN(DECK), shot_deck, field)
#define TIP(field) KEY(IN(TIP), shot_tip, field)
#define WIND(field) KEY(IN(WIND), shot_wind, field)
#define DOZER(field) KEY(IN(DOZER), shot_dozer, field)
#define SHREDDER(field) KEY(IN(SHREDDER), shot_shredder, field)
#define BURN(field) KEY(IN(BURN), shot_burn, field)
#define CHARACTER(field) KEY(IN(CHARACTER), shot_character, field)

#define ON_DECK "m from the deck's edge, y up", -1000, 1000

/* clang-format off */
const shot_key dump_keys[] = {
    {FILE_KEY(IN(ITEM)), "holds its model; the input is the item called input"},
    {KEY(IN(ITEM), shot_pick, parts), PATTERNS, "", "the model's meshes; by default, all that nothing else picks"},
    {ITEM(count), KEY_WHOLE, "", 0, 1e5, "6", "of copies"},
    {ITEM(size), KEY_NUMBER, "m", 0.01, 10, "auto", "of its longest side; auto is its own if that is 0.1 to 1 m, or 0.7"},
    {ITEM(variation), KEY_NUMBER, "", 1, 4, "1.2", "the most by which a copy's size is multiplied or divided"},
    {ITEM(colours), KEY_VECTOR_LIST, "linear RGB", 0, 1, "auto", "of its first part; each copy takes one", .unhashed = true},
    {ITEM(material), KEY_CHOICE, "foam|rubber|organic|cardboard|metal|plastic|rigid", 0, 0, "foam",
     "of a bag, that of its lumps"},
    {ITEM(softness), KEY_NUMBER, "", 1e-3, 1e3, "1", "divides the material's stiffness"},
    {ITEM(mass), KEY_NUMBER, "kg", 1e-4, 1e4, "auto", "at that size; auto goes by the material"},
    {ITEM(friction), KEY_NUMBER, "", 0, 10, "auto", "auto goes by the material"},
    {ITEM(method), KEY_CHOICE, "auto|fit|splat|bag|hull", 0, 0, "auto",
     "of rigging; auto is fit, or if it is rigid its convex hull, or if it is blown a bag"},
    {ITEM(bodies), KEY_WHOLE, "", 1, 256, "auto", "the most in its rig, at a quality of 1; auto is 4, 12 in a hero, 24 in a bag"},
    {ITEM(lumps), KEY_WHOLE, "", 0, 64, "0", "loose inside a bag"},
    {ITEM(rig), KEY_FILE, "file", 0, 0, "", "a saved rig, in place of softness, friction, method, bodies and lumps"},
    {ITEM(blown), SWITCH, "no", "it comes on the wind, and not from the tip"},
    {ITEM(hero), ANSWER,
     "it is tipped late and has files of its own, its rig among them; auto is the input"},

    {TRASH(gain), KEY_NUMBER, "", 0, 1000, "1", "a factor on every item's count, but a hero's"},
    {TRASH(stiffness), KEY_NUMBER, "N/m", 0, 1e9, "4000",
     "of every surface; 0 is hard, and then what a foot comes down on can shoot out"},
    {TRASH(max_step), KEY_NUMBER, "s", 1e-4, 1, "0.0105", "between searches for contacts; a quality above 1 divides it"},
    {TRASH(substeps), KEY_WHOLE, "", 1, 64, "4", "in each of those; more make piles firmer"},

    {DECK(position), KEY_VECTOR, PLACE, "0 0 0", "of the ground under its edge, which places the whole dump"},
    {DECK(length), KEY_NUMBER, "m", 1, 500, "12", "back from that edge, along -x"},
    {DECK(width), KEY_NUMBER, "m", 1, 500, "6.4", "along z"},
    {DECK(height), KEY_NUMBER, "m", 0.5, 50, "1.8", "over the ground, where shreds land"},
    {DECK(wall), KEY_NUMBER, "m", 0, 50, "1.1", "the height of the wall along its back"},
    {DECK(friction), KEY_NUMBER, "", 0, 10, "0.7", "of the deck and the ground"},

    {TIP(position), KEY_VECTOR, ON_DECK, "-2.6 2.5 -2.1", "of the middle of its mouth"},
    {TIP(heading), KEY_NUMBER, "degrees", -3600, 3600, "0", "to the left of z"},
    {TIP(tilt), KEY_NUMBER, "degrees", 0, 90, "42", "down from level"},
    {TIP(width), KEY_NUMBER, "m", 0.1, 20, "2.6", "of its mouth"},
    {TIP(height), KEY_NUMBER, "m", 0.1, 20, "1.3", "of its mouth"},
    {TIP(start), KEY_WHOLE, FRAME, "1", "when the first item leaves it"},
    {TIP(rate), KEY_NUMBER, "items/s", 0.01, 1e6, "450", "or as many as fit through the mouth"},
    {TIP(speed), KEY_NUMBER, "m/s", 0.1, 50, "3.5", "at which they leave"},

    {WIND(velocity), KEY_KEYED_VECTOR, "m/s, y up", -100, 100, "4.5 0.9 0",
     "it carries blown items, and a quarter of it the smoke, unless gas.wind is set"},
    {WIND(gusts), KEY_KEYED, "m/s^2", 0, 1e3, "25", "which make them flap and tumble"},
    {WIND(gust_size), KEY_NUMBER, "m", 0.01, 100, "0.8", "across one"},
    {WIND(drag), KEY_NUMBER, "1/s", 0, 1e3, "14", "on a sheet that faces it; higher floats longer"},
    {WIND(from), KEY_VECTOR, ON_DECK, "-10 2.4 1", "the middle of the box where blown items appear"},
    {WIND(spread), KEY_VECTOR, "m", 0, 1000, "1 2 5", "the sides of that box"},
    {WIND(start), KEY_WHOLE, FRAME, "1", "when the first appears"},
    {WIND(end), KEY_WHOLE, FRAME, "200", "when the last does"},

    {DOZER(enabled), SWITCH, "yes", "no takes it away"},
    {DOZER(position), KEY_KEYED_VECTOR, ON_DECK, "84: -6.4 0 0, 94: -6.1 0 0, 160: -2.1 0 0, 240: -0.4 0 0", "of the foot of its blade"},
    {DOZER(heading), KEY_KEYED, "degrees", -3600, 3600, "0", "to the left of x"},
    {DOZER(width), KEY_NUMBER, "m", 0.2, 20, "2.6", "of its blade; the rest is in proportion"},

    {SHREDDER(enabled), SWITCH, "yes", "without it, trash falls off the deck"},
    {SHREDDER(length), KEY_NUMBER, "m", 0.5, 20, "3.2", "of its rotors"},
    {SHREDDER(radius), KEY_NUMBER, "m", 0.1, 2, "0.38", "to the tips of their teeth"},
    {SHREDDER(spin), KEY_KEYED, "degrees/s", 0, 2800, "400", "of its rotors; 0 stops it"},
    {SHREDDER(hold), KEY_NUMBER, "s", 0, 10, "0.25", "for which a tooth sticks to trash; at 0, more is thrown back"},
    {SHREDDER(shreds_per_kg), KEY_NUMBER, "1/kg", 0, 1e4, "9", "of trash; one body gives at most 16"},
    {SHREDDER(shred_size), KEY_NUMBER, "m", 0.01, 1, "0.13", "of a shred's longest side"},
    {SHREDDER(spray), KEY_NUMBER, "", 0, 1, "0.2", "the share of them that fly up from the teeth"},
    {FILE_KEY(IN(SHREDDER)), "holds your own shreds, one a part, in place of ours"},
    {KEY(IN(SHREDDER), shot_pick, parts), PATTERNS, "", "picks among them"},

    {BURN(enabled), SWITCH, "yes", "whether shreds catch fire; [gas] says how it burns"},
    {BURN(delay), KEY_NUMBER, "s", 0, 1e4, "0.8", "from a shred's birth until it lights"},
    {BURN(duration), KEY_NUMBER, "s", 0.01, 1e4, "4", "for which it burns; it is black from half-way"},
    {BURN(fuel_rate), KEY_KEYED, "kg/s", 0, 10, "0.002", "from each; a heap gives less, for want of air"},
    {BURN(heating), KEY_NUMBER, "K/s", 0, 1e5, "3000", "of the air round them, which lights that fuel"},

    {FILE_KEY(IN(CHARACTER)), "holds an animated character; without it or parts, there is none"},
    {KEY(IN(CHARACTER), shot_pick, parts), PATTERNS, "", "its meshes"},
    {CHARACTER(carry), SWITCH, "yes", "loops its animation and carries it; no leaves it as it is in its file"},
    {CHARACTER(position), KEY_KEYED_VECTOR, ON_DECK, "62: -2.7 0 -0.5, 142: -2.3 0 2.35",
     "to carry it through; it faces the way that it goes"},
    {CHARACTER(size), KEY_NUMBER, "m", 0.01, 100, "1.47", "of its longest side"},
    {CHARACTER(stride), KEY_NUMBER, "sizes", 0.01, 100, "0.41", "that it goes in one loop"},
    {CHARACTER(turn), KEY_NUMBER, "degrees", -3600, 3600, "0", "to the left, for a model that does not face z"},
    {CHARACTER(friction), KEY_NUMBER, "", 0, 10, "0.8", "lower lets trash slip from under it"},
    {0}};

static const preset_value dump_values[] = {
    {SECTION_SHOT, "start", "1"},
    {SECTION_SHOT, "end", "240"},
    {SECTION_GAS, "cell_size", "0.055"},
    {SECTION_GAS, "drag", "0.25"},
    {SECTION_GAS, "dissipation", "0.9"},
    {SECTION_GAS, "turbulence", "9"},
    {SECTION_GAS, "turbulence_size", "0.35"},
    {SECTION_GAS, "turbulence_period", "0.3"},
    {SECTION_GAS, "confinement", "5"},
    {SECTION_GAS, "buoyancy", "0.012"},
    {SECTION_GAS, "cooling", "1.4"},
    {SECTION_GAS, "cutoff", "0.004"},
    {SECTION_GAS, "radiation", "1200"},
    {SECTION_GAS, "cfl", "6"},
    {SECTION_COLLIDER, "friction", "0.5"},
    {SECTION_CAMERA, "field_of_view", "40"},
    {SECTION_PREVIEW, "colour", "0.06 0.06 0.06"},
    {SECTION_PREVIEW, "extinction", "50"},
    {SECTION_PREVIEW, "glow", "1.2"},
    {0}};
/* clang-format on */

#define YARD (IN(DECK) | IN(TIP) | IN(WIND) | IN(DOZER) | IN(SHREDDER) | IN(BURN) | IN(CHARACTER))
#define DUMP_SHOT ((ANY_SHOT & ~IN(GROUND)) | IN(GAS) | IN(ITEM) | IN(TRASH) | YARD)

const shot_preset dump_preset = {"dump", "trash", false, DUMP_SHOT, dump_values};
