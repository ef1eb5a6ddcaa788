add_layer(USES storage LINKS ${CMAKE_DL_LIBS})

# The flame graph's page loads nothing, so its modules are joined into one script, in dependency
# order. They share one scope there, and their top-level names must differ.
set(script "")
foreach(module dom profile measurement format boxes state filters timeline tables graph main)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/html/page/${module}.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} source)
  string(REGEX REPLACE "\nimport {[^}]*} from '[^']*';" "" source "${source}")
  string(REPLACE "\nexport " "\n" source "${source}")
  string(APPEND script "${source}")
endforeach()
file(CONFIGURE OUTPUT page.js CONTENT "@script@" @ONLY)
set_source_files_properties(html/html.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_SCRIPT_PATH="${CMAKE_CURRENT_BINARY_DIR}/page.js")
