//! Standard input and output, polled directly where they are pipes or sockets, and through threads otherwise.

use tokio::io::{AsyncRead, AsyncWrite};

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(not(unix))]
pub fn open_stdio() -> (Input, Output, ()) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()), ())
}

/// The third part puts the streams back as they were when it is dropped, since other processes may share them.
#[cfg(unix)]
pub fn open_stdio() -> (Input, Output, impl Sized) {
    use std::os::fd::AsFd;

    use tokio::net::unix::pipe;

    let (stdin, stdout) = (std::io::stdin(), std::io::stdout());
    let restore = [unix::Restore::of(stdin.as_fd()), unix::Restore::of(stdout.as_fd())];
    let input: Input = match (unix::pipe(stdin.as_fd(), pipe::Receiver::from_owned_fd), unix::socket(stdin.as_fd())) {
        (Some(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdin()),
    };
    let output: Output = match (unix::pipe(stdout.as_fd(), pipe::Sender::from_owned_fd), unix::socket(stdout.as_fd())) {
        (Some(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdout()),
    };
    (input, output, restore)
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::fd::{BorrowedFd, OwnedFd};

    use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
    use tokio::net::UnixStream;

    pub(super) fn pipe<T>(stream: BorrowedFd, end: fn(OwnedFd) -> io::Result<T>) -> Option<T> {
        stream.try_clone_to_owned().and_then(end).ok()
    }

    /// Node gives its children sockets, not pipes.
    pub(super) fn socket(stream: BorrowedFd) -> Option<UnixStream> {
        fstat(stream).ok().filter(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Socket)?;
        let socket = std::os::unix::net::UnixStream::from(stream.try_clone_to_owned().ok()?);
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    }

    pub(super) struct Restore(OwnedFd, OFlags);

    impl Restore {
        pub(super) fn of(stream: BorrowedFd) -> Option<Self> {
            Some(Self(stream.try_clone_to_owned().ok()?, fcntl_getfl(stream).ok()?))
        }
    }

    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = fcntl_setfl(&self.0, self.1);
        }
    }
}
