cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(Sim2RealEndo)

set(EXTENSION_CONTRIBUTORS "Sim2RealEndo contributors")
set(EXTENSION_DESCRIPTION "Ground truth for endoscopy: segment a colon from CT, fly a virtual endoscope through it, train depth and instrument models, and review them on real video. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)

# The catalog shows the home page, icon and screenshots from the web, so they follow from where the project is published.
set(Sim2RealEndo_HOMEPAGE "" CACHE STRING "The address of the project's page")
set(Sim2RealEndo_RAW_FILES_URL "" CACHE STRING "The address under which the files of this folder are served")
set(EXTENSION_HOMEPAGE "${Sim2RealEndo_HOMEPAGE}")
if(Sim2RealEndo_RAW_FILES_URL)
  set(EXTENSION_ICONURL "${Sim2RealEndo_RAW_FILES_URL}/Resources/Sim2RealEndo.png")
  set(EXTENSION_SCREENSHOTURLS "${Sim2RealEndo_RAW_FILES_URL}/Resources/Screenshots/fly.jpg")
endif()

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(ColonMeshBuilder)
add_subdirectory(VirtualEndoscopy)
add_subdirectory(Sim2RealEndo)

install(FILES Resources/Scripts/batch.py
  DESTINATION ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/Resources/Scripts
  COMPONENT RuntimeLibraries
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
