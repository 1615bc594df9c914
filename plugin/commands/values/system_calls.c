#include "commands/values/system_calls.h"

#include "base/array.h"

#include <sys/syscall.h>

#define CALL(name) [SYS_##name] = #name

const char *ptrail_system_call_name(uint32_t number) {
    static const char *const names[] = {
        // clang-format off
        CALL(accept), CALL(accept4), CALL(adjtimex), CALL(arch_prctl), CALL(bpf), CALL(brk),
        CALL(capget), CALL(clock_getres), CALL(clock_gettime), CALL(clock_nanosleep), CALL(clone),
        CALL(copy_file_range), CALL(epoll_pwait), CALL(epoll_wait), CALL(exit), CALL(fcntl),
        CALL(fgetxattr), CALL(flistxattr), CALL(fstat), CALL(fstatfs), CALL(futex),
        CALL(get_mempolicy), CALL(get_robust_list), CALL(getcpu), CALL(getcwd), CALL(getdents),
        CALL(getdents64), CALL(getgroups), CALL(getitimer), CALL(getpeername), CALL(getrandom),
        CALL(getresgid), CALL(getresuid), CALL(getrlimit), CALL(getrusage), CALL(getsockname),
        CALL(getsockopt), CALL(gettimeofday), CALL(getxattr), CALL(ioctl), CALL(keyctl),
        CALL(lgetxattr), CALL(listxattr), CALL(llistxattr), CALL(lstat), CALL(madvise),
        CALL(mincore), CALL(mmap), CALL(mq_getsetattr), CALL(mq_timedreceive), CALL(mremap),
        CALL(msgctl), CALL(msgrcv), CALL(munmap), CALL(name_to_handle_at), CALL(nanosleep),
        CALL(newfstatat), CALL(pipe), CALL(pipe2), CALL(poll), CALL(ppoll), CALL(prctl),
        CALL(pread64), CALL(preadv), CALL(preadv2), CALL(prlimit64), CALL(process_vm_readv),
        CALL(pselect6), CALL(ptrace), CALL(read), CALL(readlink), CALL(readlinkat), CALL(readv),
        CALL(recvfrom), CALL(recvmmsg), CALL(recvmsg), CALL(rt_sigaction), CALL(rt_sigpending),
        CALL(rt_sigprocmask), CALL(rt_sigtimedwait), CALL(sched_getaffinity), CALL(sched_getattr),
        CALL(sched_getparam), CALL(sched_rr_get_interval), CALL(select), CALL(semctl),
        CALL(sendfile), CALL(sendmmsg), CALL(setitimer), CALL(shmat), CALL(shmctl), CALL(shmdt),
        CALL(sigaltstack), CALL(socketpair), CALL(splice), CALL(stat), CALL(statfs), CALL(statx),
        CALL(sysinfo), CALL(time), CALL(timer_create), CALL(timer_gettime), CALL(timer_settime),
        CALL(timerfd_gettime), CALL(timerfd_settime), CALL(times), CALL(uname), CALL(vmsplice),
        CALL(wait4), CALL(waitid),
        // clang-format on
    };
    return number < PTRAIL_COUNT_OF(names) ? names[number] : NULL;
}
