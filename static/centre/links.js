// Moves the centre's links that do not fit in the navigation bar into its menu.

const nav = document.querySelector(".centre-links");

function fit() {
  const [bar, menu] = nav.children;
  const inMenu = menu.querySelectorAll("a");
  const show = (count) => {
    [...bar.children].forEach((link, place) => {
      link.hidden = place >= count;
      inMenu[place].hidden = place < count;
    });
    menu.hidden = count === inMenu.length;
  };
  let count = inMenu.length;
  do show(count);
  while (bar.scrollWidth > bar.clientWidth && count--);
}

if (nav) new ResizeObserver(fit).observe(nav);
