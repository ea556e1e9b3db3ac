cmake_minimum_required(VERSION 3.18)
project(fastsvm LANGUAGES CXX)

option(FASTSVM_PYTHON "Build the extension modules" ON)
option(FASTSVM_WERROR "Treat warnings as errors" OFF)
option(FASTSVM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(MSVC)
  add_compile_options(/W3 /utf-8 /bigobj)
  add_compile_definitions(NOMINMAX _CRT_SECURE_NO_WARNINGS)
else()
  # Multiply-adds are fused only where the source says so: a kernel value then has the same bits
  # whichever loop computed it.
  add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno
                      $<$<BOOL:${FASTSVM_WERROR}>:-Werror>)
endif()
if(FASTSVM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # In unrolled SIMD code these checks take minutes to compile. Each access is still checked.
  set(simd_flags -fno-sanitize-address-use-after-scope
                 -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr,bounds)
endif()

find_package(Threads REQUIRED)
if(FASTSVM_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python REQUIRED COMPONENTS Interpreter)
endif()

function(find_python_package name result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT folder)
    message(FATAL_ERROR "Building fastsvm needs the Python package ${name}")
  endif()
  file(TO_CMAKE_PATH "${folder}" folder)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

find_python_package(pythran xsimd_parent)
include_directories(csrc)
include_directories(SYSTEM "${xsimd_parent}")

# Each csrc/simd/*_impl.cpp is compiled once per instruction set. Lower levels are linked first,
# so an inline function that several levels emit resolves to the copy that runs everywhere.
set(levels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$"
   AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND levels avx2 avx512)
  add_compile_definitions(FASTSVM_X86)
  if(MSVC)
    set(avx2_flags /arch:AVX2 /D__FMA__)
    set(avx512_flags /arch:AVX512)
  else()
    set(avx2_flags -mavx2 -mfma)
    set(avx512_flags -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma)
  endif()
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS csrc/simd/*_impl.cpp)
file(GLOB sources CONFIGURE_DEPENDS csrc/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "_impl\\.cpp$|/csrc/bindings/")
add_library(native OBJECT ${sources})
set(objects $<TARGET_OBJECTS:native>)
if(simd_sources)
  foreach(level IN LISTS levels)
    add_library(simd_${level} OBJECT ${simd_sources})
    target_compile_definitions(simd_${level} PRIVATE FASTSVM_LEVEL=${level})
    target_compile_options(simd_${level} PRIVATE ${${level}_flags} ${simd_flags})
    list(APPEND objects $<TARGET_OBJECTS:simd_${level}>)
  endforeach()
endif()

if(FASTSVM_PYTHON)
  # csrc/bindings/NAME_module.cpp becomes fastsvm._NAME.
  find_python_package(pybind11 pybind11_ROOT)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB modules CONFIGURE_DEPENDS csrc/bindings/*_module.cpp)
  foreach(source IN LISTS modules)
    string(REGEX REPLACE ".*/(.*)_module\\.cpp$" "_\\1" module "${source}")
    pybind11_add_module(${module} NO_EXTRAS "${source}" ${objects})
    target_link_libraries(${module} PRIVATE Threads::Threads)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_link_options(${module} PRIVATE -Wl,--gc-sections)
    endif()
    install(TARGETS ${module} LIBRARY DESTINATION fastsvm)
  endforeach()
else()
  file(GLOB native_tests CONFIGURE_DEPENDS tests/native/*.cpp)
  add_executable(native_tests ${native_tests} ${objects})
  target_link_libraries(native_tests PRIVATE Threads::Threads)
endif()
