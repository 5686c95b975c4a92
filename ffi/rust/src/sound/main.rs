//! `plumbline-sound FILE` writes the file's sound to stdout, as 16-bit samples, mono at 16 kHz.
//!
//! It is a program of its own because a bad header can make a parser allocate or loop without end, and only a process
//! can be limited and killed. For a file that it cannot read, it prints a fault's kind and a detail, and exits with 2.

mod codec;
mod mp4;
mod opus;
mod resample;
mod source;
mod track;

use std::process::ExitCode;

/// Most files need under 10 MB. An MP4's index and a cover picture are held whole.
const MOST_BYTES: u64 = 256 << 20;

/// The kinds are those of `SoundFault` in ffi/sound.ts.
pub enum Fault {
    Format,
    Track,
    Codec(String),
    Damaged(String),
    /// Not the file's fault.
    System(std::io::Error),
}

fn confine() {
    // SAFETY: these calls take plain values, and change only this process.
    unsafe {
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: MOST_BYTES as _, rlim_max: MOST_BYTES as _ });
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // Ctrl-C reaches the whole group, and the server then lets its requests finish.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
    }
}

fn main() -> ExitCode {
    confine();
    let path = std::env::args_os().nth(1).unwrap_or_default();
    let decoded = std::fs::File::open(path).map_err(Fault::System).and_then(track::decode);
    match decoded {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Fault::Format) => eprintln!("format"),
        Err(Fault::Track) => eprintln!("track"),
        Err(Fault::Codec(name)) => eprintln!("codec {name}"),
        Err(Fault::Damaged(cause)) => eprintln!("damaged {cause}"),
        Err(Fault::System(error)) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::from(2)
}
