bin_PROGRAMS += bin/ophelp
bin_ophelp_SOURCES = opcontrol/ophelp.cc opcontrol/ophelp_listing.cc opcontrol/ophelp_listing.h
bin_ophelp_LDADD = $(LIBOP)
