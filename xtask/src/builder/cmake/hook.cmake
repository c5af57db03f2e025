# Read before each project() of a build by clforge.
include_guard(GLOBAL)

set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries")
set(CMAKE_BUILD_RPATH_USE_ORIGIN TRUE CACHE BOOL "Let the build folder move")

foreach(clforge_name CMAKE_C_COMPILER CMAKE_CXX_COMPILER)
  if(${clforge_name} AND NOT ${clforge_name} MATCHES "clforge-c[^/]*$")
    message(WARNING "clforge's toolchain takes the place of ${${clforge_name}} (${clforge_name})")
  endif()
endforeach()

# Some projects set their version by hand, after project().
function(clforge_keep_version)
  set(CLFORGE_VERSION "${${CMAKE_PROJECT_NAME}_VERSION}" CACHE INTERNAL "")
endfunction()
cmake_language(DEFER CALL clforge_keep_version)
