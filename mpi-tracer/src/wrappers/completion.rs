//! The waits and tests. Their roles say it all, so they need no description.

use crate::entry::export::wrappers;

wrappers! { Wait:
    Wait(Requests, Status) => |_| ();
    Waitall(Length, Requests, Statuses) => |_| ();
    Waitany(Length, Requests, Index, Status) => |_| ();
    Waitsome(Length, Requests, Ended, Indices, Statuses) => |_| ();
}

wrappers! { Test:
    Test(Requests, Flag, Status) => |_| ();
    Testall(Length, Requests, Flag, Statuses) => |_| ();
    Testany(Length, Requests, Index, Flag, Status) => |_| ();
    Testsome(Length, Requests, Ended, Indices, Statuses) => |_| ();
}

wrappers! { Look:
    Request_get_status(Request, Flag, Status) => |_| ();
    Request_get_status_all(Length, Requests, Flag, Statuses) => |_| ();
    Request_get_status_any(Length, Requests, Index, Flag, Status) => |_| ();
    Request_get_status_some(Length, Requests, Ended, Indices, Statuses) => |_| ();
}
