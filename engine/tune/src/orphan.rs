//! Ending a child with its parent on Windows, where nothing else tells it.

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::{
    INFINITE, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

/// Waits until the process `parent` has ended, and then takes this one's tripwires away: it is
/// about to end too, and no driver is to blame. So Ctrl-C, from now on, reaches it only that way.
pub fn outlive(parent: u32) {
    // SAFETY: no call takes memory. Waiting fails at once for the null handle of a process that is gone.
    unsafe {
        SetConsoleCtrlHandler(None, 1);
        WaitForSingleObject(OpenProcess(PROCESS_SYNCHRONIZE, 0, parent), INFINITE);
    }
    crate::tripwire::lift_all();
}
