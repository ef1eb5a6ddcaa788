# What is installed beside the command and the libraries, and the Debian package.
include(CMakePackageConfigHelpers)

set(package_files ${CMAKE_INSTALL_LIBDIR}/cmake/stackpipe)
install(EXPORT stackpipe NAMESPACE stackpipe:: FILE stackpipe-config.cmake DESTINATION ${package_files})
write_basic_package_version_file(stackpipe-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stackpipe-config-version.cmake DESTINATION ${package_files})

function(install_pkg_config name about libraries)
  file(RELATIVE_PATH up /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(stackpipe-producer "Sends profiles to the stackpipe daemon" -pthread)
install_pkg_config(stackpipe "Normalizes and encodes profiles in process"
  "-lisal -liberty -lprotobuf-c -lm -pthread")

# The manual pages are generated from the option table, so they cannot differ from --help.
add_custom_command(OUTPUT man1/stackpipe.1 DEPENDS stackpipe-manual VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory man1 COMMAND stackpipe-manual man1)
add_custom_target(stackpipe-manual-pages ALL DEPENDS man1/stackpipe.1)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN)

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME stackpipe)
install(FILES completion.zsh DESTINATION share/zsh/vendor-completions RENAME _stackpipe)
install(FILES completion.fish DESTINATION share/fish/vendor_completions.d RENAME stackpipe.fish)
install(FILES stackpipe.service stackpipe-record.service DESTINATION lib/systemd/system)
install(FILES alerts.yaml DESTINATION share/stackpipe)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME stackpipe.conf)
install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(stackpipe_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The stackpipe project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Shared-memory profiling pipeline for pprof and OpenTelemetry")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, libcurl4, liblz4-1, libmicrohttpd12, libpcre2-8-0, ${simdjson_package}, libzstd1")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nodejs, g++")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst)
  include(CPack)
endif()
