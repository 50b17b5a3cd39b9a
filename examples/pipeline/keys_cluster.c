/* The keys of clusters, and the preset of a race. */
#include "shot_keys.h"

#define CLUSTERS(field) KEY(IN(CLUSTERS), shot_clusters, field)
#define AIR(field) KEY(IN(AIR), shot_air, field)
#define CLOSEUP(field) KEY(IN(CLOSEUP), shot_closeup, field)
#define CLUSTER(field) KEY(IN(CLUSTER), shot_cluster, field)

/* clang-format off */
const shot_key cluster_keys[] = {
    {CLUSTERS(enabled), SWITCH, "yes", "with this section, the shot is cut into clusters that run independently"},
    {CLUSTERS(layout), KEY_CHOICE, "path|grid", 0, 0, "grid", "along a track, or in squares; giving a track makes it path"},
    {CLUSTERS(track), KEY_VECTOR_LIST, PLACE, "auto", "points along a path's line; auto is one vehicle's way"},
    {CLUSTERS(vehicle), KEY_WHOLE, "", 1, 1e6, "1", "that vehicle"},
    {CLUSTERS(size), KEY_NUMBER, "m", 0.01, 1e5, "auto", "of a cluster's ground; auto is about four vehicles"},
    {CLUSTERS(feather), KEY_NUMBER, "m", 0, 1e5, "auto",
     "across a border, over which emission is handed on; auto is an eighth of the size"},
    {CLUSTERS(overlap), KEY_NUMBER, "m", 0, 1e5, "auto", "past its ground, within which it meets cars; auto likewise"},
    {CLUSTERS(lead), KEY_NUMBER, "s", 0, 1e5, "0.25", "that it stirs the air before its first emission"},
    {CLUSTERS(linger), KEY_NUMBER, "s", 0, 1e6, "auto",
     "that it runs after its last, fading out in the second half; auto is to the shot's end"},
    {CLUSTERS(by_camera), SWITCH, "yes", "whether cells grow with distance from the camera, from gas.cell_size"},
    {CLUSTERS(detail), KEY_NUMBER, "cells", 1, 1e5, "150", "up the picture, where a cluster is nearest, at a quality of 1"},
    {CLUSTERS(coarsest), KEY_NUMBER, "", 1, 1000, "3", "the largest cell over the finest"},
    {CLUSTERS(stop), SWITCH, "yes", "whether a cluster ends once it has left the view for good"},
    {CLUSTERS(spread), KEY_NUMBER, "m/s", 0, 1e4, "auto", "at which dust may drift into view; auto is 2 plus the wind"},

    {AIR(enabled), SWITCH, "yes", "whether one coarse simulation of the whole shot guides the clusters' gas"},
    {AIR(cell_size), KEY_NUMBER, "m", 1e-3, 1e3, "auto", "whatever the quality; auto is a ninth of a vehicle"},
    {AIR(rate), KEY_NUMBER, "1/s", 0, 1e3, "auto", "how fast a cluster takes its motion"},

    {CLOSEUP(enabled), SWITCH, "yes", "with this section, one vehicle's dust begins in a fine box that rides with it"},
    {CLOSEUP(vehicle), KEY_WHOLE, "", 1, 1e6, "1", "which one"},
    {CLOSEUP(cell_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "at a quality of 1; auto is a 70th of the vehicle"},
    {CLOSEUP(around), KEY_NUMBER, "m", 0.01, 1e3, "auto", "that the box reaches past its sides and top"},
    {CLOSEUP(behind), KEY_NUMBER, "m", 0.01, 1e3, "auto", "and past its tail"},
    {CLOSEUP(fade), KEY_NUMBER, "1/s", 0, 1e3, "auto", "how fast its dust passes to the clusters"},

    {CLUSTER(enabled), SWITCH, "yes", "no leaves out the cluster that the section's name is the ID of"},
    {CLUSTER(cell_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "at a quality of 1, in place of the camera's choice"},
    {CLUSTER(keep_running), SWITCH, "no", "even out of view"},
    {CLUSTER(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on its share of what the tyres emit"},
    {CLUSTER(seed), KEY_WHOLE, "", 0, 1e9, "auto", "another take of its turbulence; auto is the shot's"},
    {0}};

static const preset_value race_values[] = {
    {SECTION_CLUSTERS, "layout", "path"},
    {SECTION_CAMERA, "distance", "2.3"},
    {SECTION_CAMERA, "height", "0.2"},
    {0}};
/* clang-format on */

const shot_preset race_preset = {"race", "dust", true, TYRE_SHOT, race_values};
