# Each folder ARCH/CPU is installed as it is, so a new table needs no line here.
EXTRA_DIST += events/i386 events/x86-64
list_tables = cd '$(top_srcdir)/events' && echo */*/

install-data-local:
	for table in `$(list_tables)`; do \
	  from='$(top_srcdir)'/events/$$table to='$(DESTDIR)$(oprofiledatadir)'/$$table; \
	  $(MKDIR_P) "$$to" && $(INSTALL_DATA) "$${from}events" "$${from}unit_masks" "$$to" || exit; \
	done

uninstall-local:
	for table in `$(list_tables)`; do \
	  rm -f "$(DESTDIR)$(oprofiledatadir)/$${table}events" \
	    "$(DESTDIR)$(oprofiledatadir)/$${table}unit_masks"; \
	done
