/* Dumps that are asked for: by a failure, the program, a signal or `cumemtrace dump`. */
#ifndef CMT_DUMP_ORDERS_H
#define CMT_DUMP_ORDERS_H

/* On a thread of the program's: installs the handler, if a signal was named. */
void cmt_orders_listen(void);

/* On the writer: answers the signal, and the file in the dump directory. */
void cmt_orders_tick(void);

#endif
