set(MODULE_NAME ColonMeshBuilder)

# Only listed files are shipped. Testing/shipped_files.py brings both lists up to date.
set(MODULE_PYTHON_SCRIPTS
  ColonMeshBuilder.py
  ColonMeshBuilderLib/__init__.py
  ColonMeshBuilderLib/logic.py
  ColonMeshBuilderLib/pockets.py
  ColonMeshBuilderLib/preview.py
  ColonMeshBuilderLib/results.py
  ColonMeshBuilderLib/selftest.py
  ColonMeshBuilderLib/widget.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/ColonMeshBuilder.svg
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
