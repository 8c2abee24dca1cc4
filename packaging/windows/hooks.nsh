; The runtime and its jobs outlive the window, and Windows can neither replace nor delete a program that runs.
; Each hook first asks about an open window, since the installer does so only afterwards, and the user may cancel.

; It can rename one, so running studies go on through an upgrade.
!macro NSIS_HOOK_PREINSTALL
  !insertmacro CheckIfAppIsRunning "$INSTDIR\${MAINBINARYNAME}.exe" "${PRODUCTNAME}"
  Delete "$INSTDIR\scientific-agent.*.old"
  System::Call "kernel32::GetTickCount() i .r0"
  Rename "$INSTDIR\scientific-agent.exe" "$INSTDIR\scientific-agent.$0.old"
  ClearErrors
!macroend

; Studies and settings stay where they are.
!macro NSIS_HOOK_PREUNINSTALL
  !insertmacro CheckIfAppIsRunning "$INSTDIR\${MAINBINARYNAME}.exe" "${PRODUCTNAME}"
  ; Only an upgrade runs the uninstaller in place.
  ${If} $EXEDIR != $INSTDIR
    nsExec::Exec '"$INSTDIR\scientific-agent.exe" stop'
    Pop $0
  ${EndIf}
  Delete "$INSTDIR\scientific-agent.*.old"
!macroend
