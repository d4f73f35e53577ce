set(MODULE_NAME VirtualEndoscopy)

# Only listed files are shipped. Testing/shipped_files.py brings both lists up to date.
set(MODULE_PYTHON_SCRIPTS
  VirtualEndoscopy.py
  VirtualEndoscopyLib/__init__.py
  VirtualEndoscopyLib/coverage.py
  VirtualEndoscopyLib/fitting.py
  VirtualEndoscopyLib/layout.py
  VirtualEndoscopyLib/live.py
  VirtualEndoscopyLib/logic.py
  VirtualEndoscopyLib/missed.py
  VirtualEndoscopyLib/player.py
  VirtualEndoscopyLib/recordings.py
  VirtualEndoscopyLib/renderer.py
  VirtualEndoscopyLib/request.py
  VirtualEndoscopyLib/scope.py
  VirtualEndoscopyLib/selftest.py
  VirtualEndoscopyLib/steering.py
  VirtualEndoscopyLib/track.py
  VirtualEndoscopyLib/widget.py
  VirtualEndoscopyLib/worker.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/VirtualEndoscopy.svg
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
