# Gives the target fx::fx, which is the headers: define FX_IMPLEMENTATION in one of your source files.
# The fx program, the examples and the tests are built by the Makefile.
cmake_minimum_required(VERSION 3.14...3.31)

file(STRINGS fx_grid.h title LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" FX_VERSION "${title}")
project(fx VERSION ${FX_VERSION} LANGUAGES NONE)

add_library(fx_headers INTERFACE)
add_library(fx::fx ALIAS fx_headers)
target_include_directories(fx_headers INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fx_headers INTERFACE $<$<NOT:$<PLATFORM_ID:Windows>>:m>)

# A project that fetches fx does not install it.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  file(GLOB headers fx_*.h)
  configure_file(packaging/fx.pc.in fx.pc @ONLY)
  configure_file(packaging/fxConfigVersion.cmake.in fxConfigVersion.cmake @ONLY)
  install(FILES ${headers} DESTINATION include)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/fx.pc" DESTINATION lib/pkgconfig)
  install(FILES packaging/fxConfig.cmake "${CMAKE_CURRENT_BINARY_DIR}/fxConfigVersion.cmake" DESTINATION lib/cmake/fx)
endif()
