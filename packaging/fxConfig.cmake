# find_package(fx) gives fx::fx, the headers. Define FX_IMPLEMENTATION in one source file.
if(NOT TARGET fx::fx)
  get_filename_component(fx_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
  add_library(fx::fx INTERFACE IMPORTED)
  set_target_properties(fx::fx PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${fx_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "$<$<NOT:$<PLATFORM_ID:Windows>>:m>")
endif()
