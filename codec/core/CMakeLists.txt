cmake_minimum_required(VERSION 3.18)
file(STRINGS include/isthmus.h version REGEX "define ISTHMUS_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(isthmus VERSION ${version} DESCRIPTION "A learned image codec" LANGUAGES C)
include(GNUInstallDirs)

option(ISTHMUS_WERROR "Treat warnings as errors" OFF)
option(ISTHMUS_DESKTOP "Build the loaders, thumbnailer and MIME type for the Linux desktop" OFF)
option(ISTHMUS_TESTS "Build the tests that ctest runs" OFF)
option(ISTHMUS_FUZZ "Build the tests and the libFuzzer targets, with ASan and UBSan; needs Clang" OFF)
option(ISTHMUS_EMULATE_AVX512 "Build the AVX-512 kernels through SIMDe, to test them without the processor" OFF)
set(ISTHMUS_MODELS "${PROJECT_SOURCE_DIR}/../../models/pretrained" CACHE PATH "The models to build in")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(MSVC)
    add_compile_options(/W3 $<$<BOOL:${ISTHMUS_WERROR}>:/WX>)
else()
    add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-unused-parameter
                        -Wno-overlength-strings $<$<BOOL:${ISTHMUS_WERROR}>:-Werror>)
endif()
if(ISTHMUS_EMULATE_AVX512)
    add_compile_options(-Wno-psabi) # the wide vectors never cross a call that is not inlined
endif()
if(ISTHMUS_FUZZ)
    add_compile_options(-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
    add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
    # Arithmetic has no paths to find, and tracing it would take most of the time. The sanitisers stay.
    file(GLOB arithmetic src/base/checksums.c src/kernels/*.c src/x86/*.c src/arm/*.c)
    set_source_files_properties(${arithmetic} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB models CONFIGURE_DEPENDS "${ISTHMUS_MODELS}/*.safetensors")
if(NOT models)
    message(FATAL_ERROR "There are no models in ${ISTHMUS_MODELS}: set ISTHMUS_MODELS to their folder")
endif()
add_custom_command(
    OUTPUT shipped_models.c
    COMMAND ${CMAKE_COMMAND} "-DFOLDER=${ISTHMUS_MODELS}" -DOUTPUT=shipped_models.c
            -P "${PROJECT_SOURCE_DIR}/cmake/embed_models.cmake"
    DEPENDS ${models} cmake/embed_models.cmake
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
function(add_objects name)
    add_library(${name} OBJECT ${sources})
    target_include_directories(${name} PRIVATE include src)
    target_compile_definitions(${name} PRIVATE ISTHMUS_STANDALONE ${ARGN}
                                               $<$<BOOL:${ISTHMUS_EMULATE_AVX512}>:ISTHMUS_EMULATE_AVX512>)
    target_link_libraries(${name} PRIVATE ZLIB::ZLIB)
endfunction()
add_objects(objects ISTHMUS_BUILDING_SHARED)
add_library(model_objects OBJECT shipped_models.c)
target_include_directories(model_objects PRIVATE include src)
set(static_objects objects)
if(WIN32) # Objects marked dllexport would make every program that links them export the library.
    add_objects(unexported_objects)
    set(static_objects unexported_objects)
endif()

add_library(isthmus SHARED $<TARGET_OBJECTS:objects> $<TARGET_OBJECTS:model_objects>)
add_library(isthmus_static STATIC $<TARGET_OBJECTS:${static_objects}> $<TARGET_OBJECTS:model_objects>)
# The SONAME changes only if a struct of isthmus.h does, which their reserved space is there to avoid.
set(soname 1)
set_target_properties(isthmus PROPERTIES SOVERSION ${soname}
                                         VERSION ${soname}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
                                         INSTALL_NAME_DIR "$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}")
if(NOT MSVC) # where the shared library's import file has that name
    set_target_properties(isthmus_static PROPERTIES OUTPUT_NAME isthmus)
endif()
foreach(library isthmus isthmus_static)
    target_include_directories(${library} INTERFACE include)
    target_link_libraries(${library} PRIVATE ZLIB::ZLIB Threads::Threads $<$<BOOL:${UNIX}>:m>)
endforeach()

add_executable(isthmus-decode tools/isthmus_decode.c)
target_link_libraries(isthmus-decode isthmus_static)

# Relative, because `cmake --install --prefix` names the prefix only after this has run.
file(RELATIVE_PATH PC_TO_PREFIX "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" PC_TO_PREFIX "${PC_TO_PREFIX}")
configure_file(cmake/isthmus.pc.in isthmus.pc @ONLY)
install(TARGETS isthmus isthmus_static isthmus-decode)
install(FILES include/isthmus.h TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/isthmus.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(ISTHMUS_DESKTOP)
    add_subdirectory(../hosts/desktop desktop)
endif()

if(ISTHMUS_TESTS OR ISTHMUS_FUZZ)
    enable_testing()
    add_subdirectory(tests)
endif()
